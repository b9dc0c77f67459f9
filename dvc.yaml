# In a command, ${item} becomes quoted flags, such as --dataset burgers --seed 0.
stages:
  # It checks params.yaml, and writes a plan for each later stage: that stage's own settings, the
  # checksums of your files, and the libraries' versions. So a change reruns only what it affects.
  check:
    cmd: python -m stages.check
    always_changed: true
    outs: [data/plans]

  download:
    matrix: {dataset: "${datasets}"}
    cmd: python -m stages.download ${item}
    deps: ["data/plans/${item.dataset}/download.json", stages/download.py,
           orthosolver/utils, orthosolver/config, orthosolver/data, orthosolver/datasets]
    outs: ["data/raw/${item.dataset}"]

  preprocess:
    matrix: {dataset: "${datasets}"}
    cmd: python -m stages.preprocess ${item}
    deps: ["data/plans/${item.dataset}/preprocess.json", "data/raw/${item.dataset}",
           stages/preprocess.py, orthosolver/utils, orthosolver/config, orthosolver/data]
    outs: ["data/prepared/${item.dataset}"]

  train:
    matrix: {dataset: "${datasets}", model: [orthosolver], seed: "${seeds}"}
    cmd: python -m stages.train ${item}
    deps: &training
      ["data/plans/${item.dataset}/runs/${item.model}-${item.seed}.json", "data/prepared/${item.dataset}",
       stages/train.py, orthosolver/pipeline/jobs.py, orthosolver/pipeline/training.py,
       orthosolver/utils, orthosolver/config, orthosolver/data, orthosolver/nn,
       orthosolver/transforms, orthosolver/models, orthosolver/surrogate, orthosolver/training]
    outs: ["data/models/${item.dataset}/main/${item.model}-${item.seed}"]

  train_baseline:
    matrix: {dataset: "${datasets}", model: "${baselines}", seed: "${seeds}"}
    cmd: python -m stages.train ${item}
    deps: *training
    outs: ["data/models/${item.dataset}/main/${item.model}-${item.seed}"]

  evaluate:
    matrix: {dataset: "${datasets}"}
    cmd: python -m stages.evaluate ${item}
    deps: ["data/models/${item.dataset}/main", "data/prepared/${item.dataset}",
           data/plans/libraries.json, stages/evaluate.py, orthosolver/pipeline,
           orthosolver/utils, orthosolver/config, orthosolver/data, orthosolver/nn,
           orthosolver/transforms, orthosolver/models, orthosolver/surrogate, orthosolver/training,
           orthosolver/evaluation]
    params: [baselines, seeds, device]
    outs: ["data/results/${item.dataset}/main"]

  train_k:
    matrix: {dataset: "${datasets}", model: "${ablate.K}", seed: "${seeds}"}
    cmd: python -m stages.train ${item}
    deps: *training
    outs: ["data/models/${item.dataset}/ablations/K${item.model}-${item.seed}"]

  train_without:
    matrix: {dataset: "${datasets}", model: "${ablate.drop}", seed: "${seeds}"}
    cmd: python -m stages.train ${item}
    deps: *training
    outs: ["data/models/${item.dataset}/ablations/without_${item.model}-${item.seed}"]

  ablate:
    matrix: {dataset: "${datasets}"}
    cmd: python -m stages.ablate ${item}
    # All of the dataset's models, since the folder of ablations is absent when there are none.
    deps: ["data/models/${item.dataset}", "data/prepared/${item.dataset}",
           data/plans/libraries.json, stages/ablate.py, orthosolver/pipeline,
           orthosolver/utils, orthosolver/config, orthosolver/data, orthosolver/nn,
           orthosolver/transforms, orthosolver/models, orthosolver/surrogate, orthosolver/training,
           orthosolver/evaluation]
    params: [ablate, seeds, device]
    outs: ["data/results/${item.dataset}/ablations"]

  report:
    cmd: python -m stages.report
    deps: [data/results, data/plans/libraries.json, stages/report.py, orthosolver]
    params: [profile, datasets, seeds, model.K, model.form, loss.drop, ablate]
    metrics:
      - reports/metrics.json: {cache: false}
    outs:
      - reports/detailed_metrics.json: {cache: false}
      - reports/report.md: {cache: false}
      - reports/index.html # too large for git, so DVC keeps each experiment's
      - reports/figures: {cache: false}
      - reports/tables: {cache: false}
      - reports/curves: {cache: false}

plots:
  - reports/curves/loss_terms.csv:
      {template: reports/curves.vl.json, x: step, y: value, y_label: loss, title: Loss terms}
  - reports/curves/dwa_weights.csv:
      {template: reports/curves.vl.json, x: step, y: value, y_label: weight, title: DWA weights}
  - reports/curves/error_per_frame.csv:
      {template: reports/curves.vl.json, x: frame, y: value, x_label: predicted frame,
       y_label: relative L2, title: Test error per frame}
