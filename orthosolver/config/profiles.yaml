# Each profile is laid over `auto`, and a network's class gives the settings that neither has.
# docs/reference/parameters.md explains every key.

# What `fit` and `init` use. All that is `auto` comes from the data.
auto:
  size:
    trajectories: {1d: 1000, 2d: 100, 3d: 100}
    points: {1d: 1024, 2d: 64, 3d: 16}
  encoding:
    frames_read: auto
    predicts: auto
    coordinates: auto
    patch: auto
    log_channels: auto
    positive: auto
    headroom: auto
  networks:
    orthosolver: &local {dilations: auto, fourier_modes: auto}
    resnet: *local
    paper: {dilations: auto}
    ffno: {dilations: auto}
  train:
    steps: 1000
    epochs: null
    batch_size: auto
    tile: auto
    focus: auto
    optimizer: soap
    soap_kernels: true
    lr: auto
    muon_lr: null
    weight_decay: 0
    schedule: linear
    warmup: 0.03
    clip: 1
    error: balanced
    input_noise: auto
    noisy_share: auto
    targets: scored
    symmetries: auto
    velocity: []
    floor: auto
    conserve: true
    damping: auto
    damping_slack: 0.05
    scale_by_activity: auto
    validations: 2
    precision: float32
    compile: false
    processes: 1
  objective:
    weights: {prediction: 1, reconstruction: 0.1, orthogonality: 0.1, mi: 0.01}
    scale_by_prediction: true
    every: 4
    dwa: {temperature: 1, period: 40}
    club: {width: 32, lr: 0.001, steps: 1, share_of_points: 0.0625}

# Tuned for the benchmarks, in minutes on a CPU.
quick:
  size:
    trajectories: {diffusion_sorption: 100, wake: 20}
  encoding:
    frames_read: 1
    predicts: increment
    coordinates: nonperiodic
    patch: {1d: 8, 2d: 4, 3d: 2}
    log_channels: &gas {ns1d: [density, pressure], ns2d: [density, pressure], others: []}
    positive: true
    headroom: 1
  networks:
    orthosolver: &quick {dilations: [4, 2, 1, 1], fourier_modes: 0}
    resnet: *quick
    paper: {dilations: [4, 2, 1, 1]}
    ffno: {dilations: [4, 2, 1, 1]}
    compact: &compact {frames_read: auto, patch: auto, log_channels: []}
    fno: {patch: 2, fourier_modes: {ks: 65}}
    mwt: {patch: {reaction2d: 2}, depth: {reaction2d: 1}, fourier_modes: {ks: 9}}
    gnot: {patch: {burgers: 32, ns1d: 32}}
    upt: {patch: {burgers: 32, ns1d: 32}, predicts: {1d: frame}}
    unet: {patch: {reaction2d: 2}}
    uno: {patch: {reaction2d: 2}, fourier_modes: {ks: 13}}
    lsm: {patch: {reaction2d: 2}, width: {reaction2d: 16}}
    transolver: {patch: {burgers: 32}}
    transolver_plus: {patch: {burgers: 64}, coordinates: all}
    dmd: {predicts: frame}
    linear_filter: {patch: 1}
  train:
    steps: 600
    batch_size: {1d: 8, 2d: 4, 3d: 1}
    lr: 0.006
    error:
      advection: relative
      burgers: relative
      diffusion_sorption: relative
      reaction1d: relative
      reaction2d: relative
    input_noise: {ns1d: 1}
    noisy_share: {ns1d: 0.125}
    symmetries: []
    floor:
      advection: none
      burgers: none
      diffusion_sorption: none
      ns1d: none
      ns2d: none
      reaction1d: none
      reaction2d: none
    damping_slack: 0 # or it would blur a comparison of models by as much

# It makes the pretrained models.
full:
  size:
    trajectories: {1d: 5000, 2d: 500, 3d: 500, ns1d: 2000, diffusion_sorption: 500, wake: 100}
    points: {3d: 32}
  encoding:
    frames_read: {advection: 3, reaction2d: 3, others: 1}
    predicts: increment
    coordinates: nonperiodic
    patch: {1d: 16, 2d: 4, 3d: 2, advection: 8, burgers: 4, reaction2d: 2}
    log_channels: *gas
    positive: true
    headroom: 1
  networks:
    orthosolver: &ours
      width: &width {advection: 32, burgers: 40, others: 48}
      depth: {burgers: 2, ns1d: 2, ns2d: 2}
      fourier_modes: {reaction1d: 4, others: 0}
      dilations:
        burgers: [4, 2, 2, 1]
        ns1d: [1, 2, 2, 1]
        diffusion_sorption: [1, 2, 4, 1]
        ns2d: [1, 2, 2, 1]
        others: [1]
    paper: *ours
    ffno: &plain
      width: *width
      depth: {burgers: 8, ns1d: 8, ns2d: 8}
      fourier_modes: {reaction1d: 4, others: 2}
      dilations:
        burgers: [4, 4, 2, 2, 2, 2, 1, 1]
        ns1d: [1, 1, 2, 2, 2, 2, 1, 1]
        diffusion_sorption: [1, 2, 4, 1]
        ns2d: [1, 1, 2, 2, 2, 2, 1, 1]
        others: [1]
    resnet: {<<: *plain, fourier_modes: {reaction1d: 4, others: 0}}
    compact: *compact
    fno:
      patch: {1d: 8, 2d: 2, 3d: 2, burgers: 2, reaction2d: 1}
      width: {reaction2d: 8}
      fourier_modes: {1d: 65, burgers: 257, reaction2d: 33}
    upt: {tokens: 64}
    transolver_plus: {coordinates: all}
    dmd: {predicts: frame}
    linear_filter: {patch: 1}
  train:
    steps:
      advection: 16000
      ns1d: 24000
      burgers: 50000
      reaction1d: 14000
      ns2d: 24000
      reaction2d: 20000
      others: 10000
    batch_size: {1d: 16, 2d: 4, 3d: 1, reaction2d: 1}
    focus: {ns1d: 2}
    lr: {burgers: 0.005, ns1d: 0.005, others: 0.004}
    schedule: {advection: linear, ns1d: linear, others: cosine}
    warmup: 0.02
    error: {advection: relative, burgers: relative, diffusion_sorption: relative, reaction1d: relative}
    input_noise: {burgers: 0.01, diffusion_sorption: 1, ns1d: 1, reaction1d: 0.01, reaction2d: 0.003}
    noisy_share: {ns1d: 0.125, reaction1d: 1, reaction2d: 1, others: 0.25}
    targets: all
    symmetries:
      advection: [shift]
      burgers: [shift, mirror]
      ns1d: [shift, mirror]
      reaction1d: [shift, mirror]
      ns2d: [shift, mirror, swap]
      reaction2d: [swap]
      others: []
    velocity: {burgers: [u], ns1d: [Vx], ns2d: [Vx, Vy]}
    floor: {reaction2d: linear, others: none}
    damping:
      advection: 0.5
      burgers: 0.5
      diffusion_sorption: 0.5
      ns1d: 0.5
      ns2d: 0.5
      reaction1d: 0
      reaction2d: 0
    damping_slack: {ns1d: 0.05, others: 0}
    scale_by_activity: {ns2d: true, others: false}
    validations: 5
    compile: true
  objective: {every: 1}

# The paper's own, with every value spelt out, so that no change to a default reaches it.
paper:
  size:
    trajectories: {1d: 10000, 2d: 1000, 3d: 1000}
    points: {1d: 1024, 2d: 64, 3d: 32}
  encoding: {frames_read: 10, predicts: frame, coordinates: all, patch: 1, log_channels: [], positive: true,
             headroom: 1}
  networks:
    paper:
      width: 64
      depth: 2
      fourier_modes: 12
      local_taps: 0
      dilations: [1]
      stencil: depthwise
      bounded: basis
      solver_width: null
      solver_depth: null
      ordered: false
    resnet: {width: 64, depth: 8, fourier_modes: 0, local_taps: 3, dilations: [1]}
    fno: {width: 64, depth: 8, fourier_modes: 12}
    ffno: {width: 64, depth: 8, fourier_modes: 12, local_taps: 0, dilations: [1], stencil: depthwise}
    mwt: {width: 64, depth: 8, fourier_modes: {1d: 12, 2d: 4, 3d: 2}}
    gnot: {width: 64, depth: 8, heads: 8}
    factformer: {width: 64, depth: 8, heads: 8}
    erwin: {width: 64, depth: 3, heads: 8, tokens: 128}
    upt: {width: 64, depth: 3, heads: 8, tokens: 256, window: 2}
    unet: {width: 64, depth: 4}
    ufno: {width: 64, depth: 8, fourier_modes: 12}
    uno: {width: 64, fourier_modes: 12}
    lsm: {width: 64, depth: 4, heads: 8, tokens: 4, window: 4}
    transolver: {width: 64, depth: 8, heads: 8, tokens: 64}
    transolver_plus: {width: 64, depth: 8, heads: 8, tokens: 64}
    pod: {rank: 256, width: 256, depth: 2}
    pod_deeponet: {rank: 256, width: 256, depth: 2}
    dmd: {rank: 256}
    linear_filter: {window: {1d: 63, 2d: 7, 3d: 3}}
  train:
    steps: null
    epochs: {1d: 500, 2d: 200, 3d: 200}
    batch_size: {1d: 96, 2d: 8, 3d: 1, advection: 16, reaction2d: 1}
    tile: 0
    focus: 0
    optimizer: adamw
    soap_kernels: false
    lr: 0.001
    muon_lr: null
    weight_decay: 1e-5
    schedule: cosine
    warmup: 0
    clip: 1
    error: relative
    input_noise: 0
    noisy_share: 1
    targets: scored
    symmetries: []
    floor: none
    conserve: false
    damping: 0
    damping_slack: 0
    scale_by_activity: false
    validations: 100
  objective:
    weights: {prediction: 1, reconstruction: 1, orthogonality: 0.1, mi: 0.01}
    scale_by_prediction: false
    every: 1
    dwa: {temperature: 1, period: epoch}
    club: {width: 64, lr: 0.001, steps: 5, share_of_points: 0.1}
