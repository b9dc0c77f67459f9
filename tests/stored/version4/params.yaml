ablate:
  K: [1]
  drop: [mi]
baselines: [fno]
data:
  download: {folder: null, mirror: null, mode: whole}
  first_frame: 0
  frames_in: 2
  frames_out: 3
  local:
    waves:
      axes: [sample, time, x]
      gap: 3
      parameters: [nu]
      path: waves.npz
      periodic: {x: true}
      split: time
      static: [mask]
      variables: [u]
  seed: 0
  source: simulate
  space_stride: null
  split: {test: 0.2, validation: 0.1}
  test_files: {}
  time_stride: 1
datasets: [waves]
device: cpu
loss:
  drop: []
model: {K: 2}
profile: quick
profiles:
  quick:
    networks:
      ffno:
        coordinates: nonperiodic
        depth: 1
        dilations: [4, 2, 1, 1]
        fourier_modes: 2
        frames_read: 1
        local_taps: 3
        log_channels: []
        patch: 2
        predicts: increment
        stencil: dense
        width: 4
      fno:
        coordinates: nonperiodic
        depth: 1
        fourier_modes: 4
        frames_read: 1
        log_channels: []
        patch: 2
        predicts: increment
        width: 4
      orthosolver:
        bounded: coefficient
        coordinates: nonperiodic
        depth: 1
        dilations: [4, 2, 1, 1]
        fourier_modes: 0
        frames_read: 1
        local_taps: 3
        log_channels: []
        patch: 2
        predicts: increment
        solver_depth: 1
        solver_width: 2
        stencil: dense
        width: 4
    objective:
      club: {lr: 0.001, share_of_points: 1, steps: 1, width: 4}
      dwa: {period: 40, temperature: 1}
      scale_by_prediction: true
      weights: {mi: 0.01, orthogonality: 0.1, prediction: 1, reconstruction: 0.1}
    size: {points: 8, trajectories: 20}
    train:
      batch_size: 4
      clip: 1
      compile: false
      epochs: null
      error: {ns1d: balanced, ns2d: balanced}
      input_noise: 0
      lr: 0.006
      muon_lr: null
      optimizer: soap
      precision: float32
      processes: 1
      schedule: linear
      steps: 22
      symmetries: []
      validations: 7
      velocity: []
      warmup: 0.03
      weight_decay: 0
seeds: [0]
