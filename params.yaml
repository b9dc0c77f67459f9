# Try a change with: dvc exp run -S model.K=6
# The manual's page "Settings" explains every key. To set one that is not here, use -S +KEY=VALUE.
#
# profile      quick, full, paper or auto, or one that you define under `profiles`
# null         leaves a key as the profile has it
# model        OrthoSolver's own settings; its form is lean, paper, or compact for a reduced-order model
# encoding     how every network reads frames
# networks     the settings of baselines, such as {fno: {width: 64}}
# data.source  simulate, or pdebench, which `download` is for
# data.local   your own data, such as {mine: {path: /data/mine.h5}}
#
# Keep comments and blank lines up here: DVC cannot always rewrite a key that one follows.

profile: quick
datasets: [burgers]
baselines: [fno, resnet]
seeds: [0]
device: auto
model:
  K: 4
  form: lean
  width: null
  depth: null
encoding:
  frames_read: null
  patch: null
train:
  steps: null
  batch_size: null
  lr: null
  input_noise: null
  processes: null
loss:
  drop: []
ablate:
  K: [1, 2, 3, 4, 5, 6]
  drop: [mi, reconstruction, orthogonality, all_three, dwa]
  equal_weights: false
  claims: null
size:
  trajectories: null
data:
  source: simulate
  download: {mode: whole, mirror: null, folder: null}
  local: {}
  test_files: {}
  seed: 0
  frames_in: 10
  frames_out: 10
  first_frame: 0
  time_stride: 1
  space_stride: null
  split: {validation: 0.1, test: 0.2}
networks: {}
own_models: {}
profiles: {}
