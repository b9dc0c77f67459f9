# docs/reference/parameters.md explains every key. Try a change with: dvc exp run -S model.K=6
#
# profile            quick, full or paper; each is defined below
# device             auto is CUDA when there is one, else CPU
# model.form         paper, or compact, in which a frame is K numbers
# data.source        simulate, or pdebench, which `download` is for
# data.local         your own data, such as {mine: {path: /data/mine.h5}}
# data.test_files    files to test on, such as {mine: /data/test.h5}
# data.space_stride  null leaves it to the profile's size.points
# networks           each reads and predicts frames as OrthoSolver does, unless it says otherwise

profile: quick
datasets: [burgers]
baselines: [fno, ffno]
own_models: {}
seeds: [0]
device: auto
model:
  K: 4
  form: paper
loss:
  drop: []
ablate:
  K: [1, 2, 3, 4, 5, 6]
  equal_weights: false
  drop: [mi, reconstruction, orthogonality, all_three, dwa]
  claims: null
data:
  source: simulate
  download:
    mode: whole
    mirror: null
    folder: null
  local: {}
  test_files: {}
  seed: 0
  frames_in: 10
  frames_out: 10
  first_frame: 0
  time_stride: 1
  space_stride: null
  split: {validation: 0.1, test: 0.2}

profiles:
  quick:
    size:
      trajectories: {1d: 1000, 2d: 100, 3d: 100, diffusion_sorption: 100, wake: 20}
      points: {1d: 1024, 2d: 64, 3d: 16}
    networks:
      orthosolver:
        frames_read: 1
        predicts: increment
        coordinates: nonperiodic
        log_channels: {ns1d: [density, pressure], ns2d: [density, pressure]}
        patch: {1d: 8, 2d: 4, 3d: 2}
        width: 40
        depth: 1
        fourier_modes: 4
        local_taps: 3
        dilations: [4, 2, 1, 1]
        stencil: dense
        bounded: coefficient
        solver_width: 8
        solver_depth: 1
        ordered: false
      compact:
        frames_read: auto
        patch: auto
        log_channels: []
        rank: 128
        depth: auto
        local_depth: auto
        leap: 1
      fno:
        frames_read: 1
        predicts: increment
        coordinates: nonperiodic
        log_channels: {ns1d: [density, pressure], ns2d: [density, pressure]}
        patch: {1d: 2, 2d: 2, 3d: 2}
        width: 32
        depth: 4
        fourier_modes: {1d: 257, 2d: 6, 3d: 4, ks: 65}
      ffno:
        frames_read: 1
        predicts: increment
        coordinates: nonperiodic
        log_channels: {ns1d: [density, pressure], ns2d: [density, pressure]}
        patch: {1d: 8, 2d: 4, 3d: 2}
        width: 40
        depth: 4
        fourier_modes: 4
        local_taps: 3
        dilations: [4, 2, 1, 1]
        stencil: dense
      mwt:
        width: 36
        depth: {1d: 4, 2d: 4, 3d: 4, reaction2d: 1}
        fourier_modes: {1d: 33, 2d: 4, 3d: 2, ks: 9}
        patch: {1d: 8, 2d: 4, 3d: 2, reaction2d: 2}
      gnot:
        width: 40
        depth: 3
        heads: 4
        patch: {1d: 8, 2d: 4, 3d: 2, burgers: 32, ns1d: 32}
      factformer: {width: 40, depth: 4, heads: 4}
      erwin: {width: 32, depth: 2, heads: 4, tokens: 16}
      upt:
        width: 48
        depth: 1
        heads: 4
        tokens: {1d: 32, 2d: 64, 3d: 64}
        window: {1d: 1, 2d: 2, 3d: 2}
        patch: {1d: 8, 2d: 4, 3d: 2, burgers: 32, ns1d: 32}
        predicts: {1d: frame, 2d: increment, 3d: increment}
      unet:
        width: {1d: 32, 2d: 16, 3d: 8}
        depth: 2
        patch: {1d: 8, 2d: 4, 3d: 2, reaction2d: 2}
      ufno: {width: {1d: 32, 2d: 24, 3d: 8}, depth: 4, fourier_modes: {1d: 16, 2d: 4, 3d: 2}}
      uno:
        width: {1d: 24, 2d: 12, 3d: 8}
        fourier_modes: {1d: 49, 2d: 6, 3d: 3, ks: 13}
        patch: {1d: 8, 2d: 4, 3d: 2, reaction2d: 2}
      lsm:
        width: {1d: 32, 2d: 24, 3d: 8, reaction2d: 16}
        depth: 2
        heads: 4
        tokens: 4
        window: 4
        patch: {1d: 8, 2d: 4, 3d: 2, reaction2d: 2}
      transolver:
        width: 40
        depth: 4
        heads: 4
        tokens: 32
        patch: {1d: 8, 2d: 4, 3d: 2, burgers: 32}
      transolver_plus:
        width: 40
        depth: 4
        heads: 4
        tokens: 32
        patch: {1d: 8, 2d: 4, 3d: 2, burgers: 64}
        coordinates: all
      pod: {rank: 128, width: 128, depth: 2}
      pod_deeponet: {rank: 128, width: 128, depth: 1}
      dmd: {rank: 128, predicts: frame}
      linear_filter: {window: {1d: 63, 2d: 7, 3d: 3}, patch: 1}
    train:
      steps: 1000
      epochs: null
      batch_size: {1d: 8, 2d: 4, 3d: 1}
      optimizer: soap
      soap_kernels: true
      lr: 0.006
      muon_lr: null
      weight_decay: 0
      schedule: linear
      warmup: 0.03
      clip: 1
      error:
        1d: balanced
        2d: balanced
        3d: balanced
        advection: relative
        burgers: relative
        diffusion_sorption: relative
        reaction1d: relative
        reaction2d: relative
      input_noise: {1d: 0.1, 2d: 0.1, 3d: 0.1, ns1d: 1}
      noisy_share: {1d: 0.25, 2d: 0.25, 3d: 0.25, ns1d: 0.125}
      conserve: true
      damping: auto
      scale_by_activity: auto
      targets: scored
      symmetries: []
      velocity: []
      validations: 2
      floor:
        1d: auto
        2d: auto
        3d: auto
        advection: none
        burgers: none
        diffusion_sorption: none
        ns1d: none
        ns2d: none
        reaction1d: none
        reaction2d: none
      precision: float32
      compile: false
      processes: 1
    objective:
      weights: {prediction: 1, reconstruction: 0.1, orthogonality: 0.1, mi: 0.01}
      scale_by_prediction: true
      every: 4
      dwa: {temperature: 1, period: 40}
      club: {width: 32, lr: 0.001, steps: 1, share_of_points: 0.0625}

  full:
    size:
      trajectories: {1d: 5000, 2d: 500, 3d: 500, ns1d: 2000, diffusion_sorption: 500, wake: 100}
      points: {1d: 1024, 2d: 64, 3d: 32}
    networks:
      orthosolver:
        frames_read: {1d: 1, 2d: 1, 3d: 1, advection: 3, reaction2d: 3}
        predicts: increment
        coordinates: nonperiodic
        log_channels: {ns1d: [density, pressure], ns2d: [density, pressure]}
        patch: {1d: 16, 2d: 4, 3d: 2, advection: 8, burgers: 4, reaction2d: 2}
        width: {1d: 48, 2d: 48, 3d: 48, advection: 32, burgers: 40}
        depth: {1d: 1, 2d: 1, 3d: 1, burgers: 2, ns1d: 2, ns2d: 2}
        fourier_modes: {1d: 0, 2d: 0, 3d: 0, reaction1d: 4}
        local_taps: 3
        dilations:
          burgers: [4, 2, 2, 1]
          ns1d: [1, 2, 2, 1]
          diffusion_sorption: [1, 2, 4, 1]
          ns2d: [1, 2, 2, 1]
          reaction2d: [1]
        stencil: dense
        bounded: coefficient
        solver_width: 8
        solver_depth: 1
        ordered: false
      compact:
        frames_read: auto
        patch: auto
        log_channels: []
        rank: 128
        depth: auto
        local_depth: auto
        leap: 1
      fno:
        frames_read: {1d: 1, 2d: 1, 3d: 1, advection: 3, reaction2d: 3}
        predicts: increment
        coordinates: nonperiodic
        log_channels: {ns1d: [density, pressure], ns2d: [density, pressure]}
        patch: {1d: 8, 2d: 2, 3d: 2, burgers: 2, reaction2d: 1}
        width: {1d: 32, 2d: 32, 3d: 32, reaction2d: 8}
        depth: 4
        fourier_modes: {1d: 65, 2d: 6, 3d: 4, burgers: 257, reaction2d: 33}
      ffno:
        frames_read: {1d: 1, 2d: 1, 3d: 1, advection: 3, reaction2d: 3}
        predicts: increment
        coordinates: nonperiodic
        log_channels: {ns1d: [density, pressure], ns2d: [density, pressure]}
        patch: {1d: 16, 2d: 4, 3d: 2, advection: 8, burgers: 4, reaction2d: 2}
        width: {1d: 48, 2d: 48, 3d: 48, advection: 32, burgers: 40}
        depth: {1d: 4, 2d: 4, 3d: 4, burgers: 8, ns1d: 8, ns2d: 8}
        fourier_modes: {1d: 2, 2d: 2, 3d: 2, reaction1d: 4}
        local_taps: 3
        dilations:
          burgers: [4, 4, 2, 2, 2, 2, 1, 1]
          ns1d: [1, 1, 2, 2, 2, 2, 1, 1]
          diffusion_sorption: [1, 2, 4, 1]
          ns2d: [1, 1, 2, 2, 2, 2, 1, 1]
          reaction2d: [1]
        stencil: dense
      mwt: {width: 36, depth: 4, fourier_modes: {1d: 33, 2d: 4, 3d: 2}}
      gnot: {width: 40, depth: 3, heads: 4}
      factformer: {width: 40, depth: 4, heads: 4}
      erwin: {width: 32, depth: 2, heads: 4, tokens: 16}
      upt: {width: 48, depth: 1, heads: 4, tokens: 64, window: {1d: 1, 2d: 2, 3d: 2}}
      unet: {width: {1d: 32, 2d: 16, 3d: 8}, depth: 2}
      ufno: {width: {1d: 32, 2d: 24, 3d: 8}, depth: 4, fourier_modes: {1d: 16, 2d: 4, 3d: 2}}
      uno: {width: {1d: 24, 2d: 12, 3d: 8}, fourier_modes: {1d: 49, 2d: 6, 3d: 3}}
      lsm: {width: {1d: 32, 2d: 24, 3d: 8}, depth: 2, heads: 4, tokens: 4, window: 4}
      transolver: {width: 40, depth: 4, heads: 4, tokens: 32}
      transolver_plus: {width: 40, depth: 4, heads: 4, tokens: 32, coordinates: all}
      pod: {rank: 128, width: 128, depth: 2}
      pod_deeponet: {rank: 128, width: 128, depth: 1}
      dmd: {rank: 128, predicts: frame}
      linear_filter: {window: {1d: 63, 2d: 7, 3d: 3}, patch: 1}
    train:
      steps:
        1d: 10000
        2d: 10000
        3d: 10000
        advection: 16000
        ns1d: 60000
        burgers: 50000
        diffusion_sorption: 10000
        reaction1d: 14000
        ns2d: 24000
        reaction2d: 20000
      epochs: null
      batch_size: {1d: 16, 2d: 4, 3d: 1, reaction2d: 1}
      optimizer: soap
      soap_kernels: true
      lr: {1d: 0.004, 2d: 0.004, 3d: 0.004, burgers: 0.005}
      muon_lr: null
      weight_decay: 0
      schedule: {1d: cosine, 2d: cosine, 3d: cosine, advection: linear, ns1d: linear}
      warmup: 0.02
      clip: 1
      error:
        1d: balanced
        2d: balanced
        3d: balanced
        advection: relative
        burgers: relative
        diffusion_sorption: relative
        reaction1d: relative
      input_noise:
        1d: 0.1
        2d: 0.1
        3d: 0.1
        burgers: 0.01
        diffusion_sorption: 1
        ns1d: 1
        reaction1d: 0.01
        reaction2d: 0.003
      noisy_share: {1d: 0.25, 2d: 0.25, 3d: 0.25, ns1d: 0.125, reaction1d: 1, reaction2d: 1}
      conserve: true
      damping:
        1d: auto
        2d: auto
        3d: auto
        advection: 0.5
        burgers: 0.5
        diffusion_sorption: 0.5
        ns1d: 0.5
        ns2d: 0.5
        reaction1d: 0
        reaction2d: 0
      damping_slack: {ns1d: 0.05}
      targets: all
      scale_by_activity: {ns2d: true}
      floor: {reaction2d: linear}
      symmetries:
        advection: [shift]
        burgers: [shift, mirror]
        ns1d: [shift, mirror]
        reaction1d: [shift, mirror]
        ns2d: [shift, mirror, swap]
        reaction2d: [swap]
      velocity: {burgers: [u], ns1d: [Vx], ns2d: [Vx, Vy]}
      validations: 5
      precision: float32
      compile: true
      processes: 1
    objective:
      weights: {prediction: 1, reconstruction: 0.1, orthogonality: 0.1, mi: 0.01}
      scale_by_prediction: true
      dwa: {temperature: 1, period: 40}
      club: {width: 32, lr: 0.001, steps: 1, share_of_points: 0.0625}

  paper:
    size:
      trajectories: {1d: 10000, 2d: 1000, 3d: 1000}
      points: {1d: 1024, 2d: 64, 3d: 32}
    networks:
      orthosolver:
        frames_read: 10
        predicts: frame
        coordinates: all
        width: 64
        depth: 2
        fourier_modes: 12
        local_taps: 0
        dilations: [1]
      fno:
        frames_read: 10
        predicts: frame
        coordinates: all
        width: 64
        depth: 8
        fourier_modes: 12
      ffno:
        frames_read: 10
        predicts: frame
        coordinates: all
        width: 64
        depth: 8
        fourier_modes: 12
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
      dmd: {rank: 256, predicts: frame}
      linear_filter: {window: {1d: 63, 2d: 7, 3d: 3}}
    train:
      steps: null
      epochs: {1d: 500, 2d: 200, 3d: 200}
      batch_size: {1d: 96, 2d: 8, 3d: 1, advection: 16, reaction2d: 1}
      lr: 0.001
      muon_lr: null
      weight_decay: 1e-5
      schedule: cosine
      clip: 1
      input_noise: 0
      validations: 100
      precision: float32
      compile: false
      processes: 1
    objective:
      weights: {prediction: 1, reconstruction: 1, orthogonality: 0.1, mi: 0.01}
      scale_by_prediction: false
      dwa: {temperature: 1, period: epoch}
      club: {width: 64, lr: 0.001, steps: 5, share_of_points: 0.1}
