"""Each scheme against exact solutions, conservation laws and its order. No data file is needed."""

from itertools import islice

import numpy as np
import pytest
import torch
from scipy import integrate, linalg, sparse

from orthosolver.datasets.simulators import (
    EQUATIONS,
    advection,
    burgers,
    diffusion_sorption,
    gas,
    reaction1d,
    reaction2d,
    runge_kutta,
)

pytestmark = pytest.mark.usefixtures("eager")


def centres(points):
    return (np.arange(points) + 0.5) / points


def solve(evolve, start, steps, **options):
    """(time, *space, channel) from one start of shape (*space, channel), which comes first."""
    first = torch.from_numpy(start)[None]
    return torch.cat([first, *islice(evolve(first, **options), steps)]).numpy()


def small_start(name, points, index=0):
    equation = EQUATIONS[name]
    return equation.random_start(0, index)[
        np.s_[:: equation.grid[0] // points,] * len(equation.grid)
    ]


def orders(errors):
    return np.log2(np.divide(errors[:-1], errors[1:]))


def test_advection_converges_to_a_shift_at_second_order():
    errors = []
    for x in map(centres, (256, 512, 1024)):
        last = solve(advection.evolve, np.sin(2 * np.pi * x)[:, None], 50)[-1, :, 0]
        errors.append(np.abs(last - np.sin(2 * np.pi * (x - 0.05))).mean())
    assert errors[-1] < 2e-6
    assert orders(errors) == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("name", ["advection", "burgers"])
@pytest.mark.parametrize("index", range(3))
def test_the_mean_is_conserved_and_variation_only_falls(name, index):
    frames = solve(EQUATIONS[name].evolve, small_start(name, 128, index), 19)
    assert np.ptp(frames.mean(axis=1)) < 1e-13
    variation = np.abs(frames - np.roll(frames, 1, axis=1)).sum(axis=(1, 2))
    assert (np.diff(variation) < 1e-12).all()


def test_burgers_converges_to_a_cole_hopf_solution_at_second_order():
    nu, diffusivity = 0.1, 0.1 / np.pi

    def exact(x, t):
        decay = np.exp(-4 * np.pi**2 * diffusivity * t)
        wave = 2 * np.pi * x[:, None]
        return 4 * np.pi * diffusivity * decay * np.sin(wave) / (1.5 + decay * np.cos(wave))

    errors = [
        np.abs(solve(burgers.evolve, exact(x, 0), 10, nu=nu)[-1] - exact(x, 0.1)).mean()
        for x in map(centres, (32, 64, 128))
    ]
    assert errors[-1] < 1e-4
    assert orders(errors) == pytest.approx(2, abs=0.3)


def test_a_burgers_shock_moves_at_the_mean_of_its_two_sides():
    x = centres(512)
    last = solve(burgers.evolve, np.where(x < 0.5, 1.5, 0.5)[:, None], 10)[-1, :, 0]
    assert x[last > 1].max() == pytest.approx(0.5 + 0.1, abs=1 / 512)


@pytest.mark.parametrize("name", ["advection", "burgers", "reaction1d"])
def test_a_field_of_zeros_stays_so(name):
    assert not solve(EQUATIONS[name].evolve, np.zeros((16, 1)), 2).any()


def test_reaction1d_grows_logistically_and_its_ripples_decay():
    ripple = 1e-6 * np.sin(2 * np.pi * centres(32))[:, None]
    last = solve(reaction1d.evolve, 0.2 + ripple, 10)[-1]
    growth = np.exp(0.1)
    slope = growth / (0.8 + 0.2 * growth) ** 2  # of the logistic map, at 0.2
    exact = 0.2 * growth / (0.8 + 0.2 * growth) + slope * np.exp(-0.5 * 4 * np.pi**2 * 0.1) * ripple
    np.testing.assert_allclose(last, exact, atol=1e-11, rtol=0)


def test_reaction1d_converges_at_second_order():
    start = 0.5 + 0.5 * np.sin(4 * np.pi * centres(64))[:, None]
    *coarse, fine = (
        solve(reaction1d.evolve, start, 3, steps_per_frame=steps) for steps in (8, 16, 32, 512)
    )
    errors = [np.abs(frames - fine).max() for frames in coarse]
    assert errors[-1] < 1e-6
    assert orders(errors) == pytest.approx(2, abs=0.2)


def test_reaction1d_gains_mass_by_its_reaction_alone():
    frames = solve(reaction1d.evolve, 0.5 + 0.4 * np.sin(2 * np.pi * centres(64))[:, None], 20)
    gained = integrate.simpson((frames * (1 - frames)).mean(axis=(1, 2)), dx=0.01)
    assert frames[-1].mean() - frames[0].mean() == pytest.approx(gained, rel=1e-4)


def solve_gas(start, duration):
    return solve(gas.evolve_gas, start, 1, length=1, frame_interval=duration)[-1]


def test_a_sound_wave_converges_to_the_linear_solution_at_second_order():
    k, size, viscosity = 2 * np.pi, 1e-6, 4 * 0.01 / 3 + 0.01
    # The rates of (density, pressure, velocity) in exp(ikx), about density 2 and pressure 3.
    rates = [[0, 0, -2j * k], [0, 0, -5j * k], [0, -0.5j * k, -viscosity * k**2]]
    errors = []
    for x in map(centres, (32, 64, 128)):
        first, last = (
            (np.exp(1j * k * x)[:, None] * linalg.expm(np.multiply(rates, t))[:, 2]).real
            for t in (0, 0.2)
        )
        ours = (solve_gas([2, 3, 0] + size * first, 0.2) - [2, 3, 0]) / size
        errors.append(np.abs(ours - last).mean())
    assert errors[-1] < 1e-3
    assert orders(errors).min() > 1.9


@pytest.mark.parametrize("axis", [0, 1])
def test_a_shear_wave_converges_to_its_viscous_decay_at_second_order(axis):
    errors = []
    for x in map(centres, (16, 32, 64)):
        start = np.zeros((len(x), 4, 4)) + np.array([2, 3, 0, 0])
        start[..., 3 - axis] = 1e-5 * np.sin(2 * np.pi * x)[:, None]
        start = start.swapaxes(0, axis)
        exact = start[..., 2:] * np.exp(-0.01 * 4 * np.pi**2 * 0.2)
        errors.append(np.abs(solve_gas(start, 0.2)[..., 2:] - exact).max() / 1e-5)
    assert errors[-1] < 1e-4
    assert orders(errors) == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("speed", [-3, 0.5, 3])  # sound travels at about 1
def test_a_density_wave_is_carried_at_any_mach_number(speed):
    def wave(x):
        return np.stack([1.5 + 0.3 * np.sin(2 * np.pi * x), 1 + 0 * x, speed + 0 * x], axis=-1)

    x = centres(128)
    assert np.abs(solve_gas(wave(x), 0.1) - wave(x - 0.1 * speed)).mean() < 1e-4


def test_colliding_streams_reach_the_rankine_hugoniot_state():
    # Sound travels at 5. A shock of Mach 2 multiplies density by 16/7 and pressure by 4.75.
    x, inflow = centres(256), 10 * (1 - 7 / 16)
    start = np.stack([1 + 0 * x, 15 + 0 * x, np.where(x < 0.5, inflow, -inflow)], axis=-1)
    behind = solve_gas(start, 0.025)[(x > 0.55) & (x < 0.57)].mean(axis=0)
    assert behind == pytest.approx([16 / 7, 4.75 * 15, 0], rel=0.01, abs=0.02)


@pytest.mark.parametrize(("name", "points"), [("ns1d", 128), ("ns2d", 32)])
def test_a_gas_conserves_mass_momentum_and_energy(name, points):
    frames = solve(EQUATIONS[name].evolve, small_start(name, points), 3)
    density, pressure, velocity = frames[..., :1], frames[..., 1:2], frames[..., 2:]
    energy = 1.5 * pressure + 0.5 * density * np.square(velocity).sum(axis=-1, keepdims=True)
    totals = np.concatenate([density, energy, density * velocity], axis=-1)
    assert np.ptp(totals.mean(axis=tuple(range(1, frames.ndim - 1))), axis=0).max() < 1e-11
    assert np.abs(frames[-1] - frames[0]).max() > 0.1


def scipy_solution(rate, start, times):
    """SciPy cuts its last step short, so it runs on past the last frame."""
    found = integrate.solve_ivp(lambda _, y: rate(y), (0, 2 * times[-1]), start, t_eval=times)
    return found.y.T


def retardation(u):
    return 1 + (1 - 0.29) / 0.29 * 2880 * 3.5e-4 * 0.874 * (u + 1e-6) ** (0.874 - 1)


def test_diffusion_sorption_takes_scipys_steps():
    def rate(u):
        padded = np.r_[1, u, 5e-4 * 128 * (u[-2] - u[-1])]
        return 5e-4 / retardation(u) * np.diff(padded, 2) * 128**2

    start = small_start("diffusion_sorption", 128)
    ours = solve(EQUATIONS["diffusion_sorption"].evolve, start, 4)[..., 0]
    np.testing.assert_allclose(ours, scipy_solution(rate, start[:, 0], 5 * np.arange(5)), atol=1e-8)


def test_diffusion_sorption_changes_its_solute_through_the_ends_alone():
    u = np.random.default_rng(0).uniform(0.1, 1, 64)
    change = diffusion_sorption.rate(torch.from_numpy(u)[None, :, None]).numpy().ravel()
    through_ends = 5e-4 * 64 * ((1 - u[0]) - (u[-1] - 5e-4 * 64 * (u[-2] - u[-1])))
    assert (retardation(u) * change).mean() == pytest.approx(through_ends, rel=1e-10)


def test_diffusion_sorption_settles_on_a_straight_line():
    def evolve(start):
        return runge_kutta.integrate(diffusion_sorption.rate, start, 10_000, fuse=False)

    # From 1 in the left ghost cell to the right one's value, which is D / dx times the fall a cell.
    fall = 1 / (9 + 5e-4 * 8)
    last = solve(evolve, np.full((8, 1), 0.1), 1)[-1, :, 0]
    np.testing.assert_allclose(last, 1 - fall * np.arange(1, 9), atol=2e-3)


def test_the_rates_of_the_two_ode_problems_are_of_second_order_in_space():
    sorption, reaction = [], []
    for x in map(centres, (32, 64, 128)):
        u = 0.5 + 0.2 * np.sin(2 * np.pi * x)
        ours = diffusion_sorption.rate(torch.from_numpy(u)[None, :, None]).numpy().ravel()
        exact = -5e-4 * 4 * np.pi**2 * (u - 0.5) / retardation(u)
        sorption.append(np.abs(ours - exact)[1:-1].max())
        u, v = np.meshgrid(np.cos(np.pi * x), np.cos(2 * np.pi * x))  # no flux at the walls
        ours = reaction2d.rate(torch.from_numpy(np.stack([u, v], axis=-1))[None])[0].numpy()
        exact = [u - u**3 - 0.005 - v - 0.001 * np.pi**2 / 4 * u, u - v - 0.005 * np.pi**2 * v]
        reaction.append(np.abs(ours - np.stack(exact, axis=-1)).max())
    assert [*orders(sorption), *orders(reaction)] == pytest.approx([2] * 4, abs=0.1)


def test_reaction2d_takes_scipys_steps():
    line = sparse.diags([np.ones(63), np.r_[-1, [-2.0] * 62, -1], np.ones(63)], [-1, 0, 1])
    laplacian = sparse.kronsum(line, line) * 32**2

    def rate(state):
        u, v = state.reshape(-1, 2).T
        rates = [u - u**3 - 0.005 - v + 0.001 * laplacian @ u, u - v + 0.005 * laplacian @ v]
        return np.column_stack(rates).ravel()

    start = small_start("reaction2d", 64)
    ours = solve(EQUATIONS["reaction2d"].evolve, start, 10).reshape(11, -1)
    np.testing.assert_allclose(
        ours, scipy_solution(rate, start.ravel(), 0.05 * np.arange(11)), atol=1e-10
    )


def test_nothing_leaves_through_the_walls_of_reaction2d():
    state = torch.randn(1, 9, 12, 2, dtype=torch.float64)
    u, v = state.unbind(-1)
    totals = reaction2d.rate(state).sum(dim=(0, 1, 2)).tolist()
    assert totals == pytest.approx(
        [(u - u**3 - 0.005 - v).sum().item(), (u - v).sum().item()], abs=1e-11
    )


def test_a_uniform_reaction2d_settles_at_its_fixed_point():
    def evolve(start):
        return runge_kutta.integrate(reaction2d.rate, start, 300, fuse=False)

    last = solve(evolve, np.full((2, 2, 2), -0.1), 1)[-1]
    np.testing.assert_allclose(last, -(0.005 ** (1 / 3)), rtol=1e-2)


def test_a_runge_kutta_step_is_of_fifth_order():
    errors, value = [], torch.tensor([[[0.2]]], dtype=torch.float64)
    for step in (0.4, 0.2, 0.1):
        end, _ = runge_kutta.dormand_prince(torch.neg, value, -value, value.new_tensor([step]))
        errors.append(abs(end.item() - 0.2 * np.exp(-step)))
    assert orders(errors) == pytest.approx(6, abs=0.2)  # the error of one step
