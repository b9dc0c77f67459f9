# Only `check` depends on source files. It writes a digest of the numerical code that each stage
# runs, and `plan` writes each training's request, so a stage reruns only if its result can differ.
# In a command, ${item} becomes quoted flags, such as --dataset burgers --seed 0.
vars:
  - {data: {test_files: {}}, own_models: {}} # for a params.yaml that leaves these out

stages:
  check:
    cmd: python -m stages.check
    deps: [params.yaml, orthosolver, stages]
    outs: [data/checked, data/requests, data/networks/code.json]

  checksum:
    foreach: ${data.local}
    do:
      cmd: python -m stages.checksum
      deps: [data/checked, data/requests/code/checksum.json, "${item.path}"]
      params: ["data.local.${key}"]
      outs: ["data/raw/${key}/local.md5"]

  checksum_test:
    foreach: ${data.test_files}
    do:
      cmd: python -m stages.checksum_test
      deps: [data/checked, data/requests/code/checksum_test.json, "${item}"]
      params: [data.local]
      outs: ["data/raw/${key}/test.md5"]

  download:
    matrix:
      dataset: ${datasets}
    cmd: python -m stages.download ${item}
    deps: ["data/requests/${item.dataset}.json"]
    outs: ["data/raw/${item.dataset}/source"]

  preprocess:
    matrix:
      dataset: ${datasets}
    cmd: python -m stages.preprocess ${item}
    deps: ["data/raw/${item.dataset}", data/requests/code/preprocess.json]
    params: [data, "profiles.${profile}.size"]
    outs: ["data/prepared/${item.dataset}"]

  checksum_model:
    foreach: ${own_models}
    do:
      cmd: python -m stages.checksum_model
      deps: [data/checked, "${item.source}"]
      params: ["own_models.${key}"]
      outs: ["data/networks/${key}/source.md5"]

  network:
    matrix:
      baseline: ${baselines}
    cmd: python -m stages.network ${item}
    deps: [data/checked, params.yaml]
    outs: ["data/networks/${item.baseline}/settings.json"]

  plan:
    matrix:
      dataset: ${datasets}
    cmd: python -m stages.plan ${item}
    deps: ["data/prepared/${item.dataset}", data/networks, params.yaml]
    outs: ["data/plans/${item.dataset}"]

  train:
    matrix:
      dataset: ${datasets}
      seed: ${seeds}
    cmd: python -m stages.train ${item}
    deps: ["data/plans/${item.dataset}/orthosolver-${item.seed}.json"]
    outs: ["data/models/${item.dataset}/main/orthosolver-${item.seed}"]

  train_baseline:
    matrix:
      dataset: ${datasets}
      baseline: ${baselines}
      seed: ${seeds}
    cmd: python -m stages.train_baseline ${item}
    deps: ["data/plans/${item.dataset}/${item.baseline}-${item.seed}.json"]
    outs: ["data/models/${item.dataset}/main/${item.baseline}-${item.seed}"]

  evaluate:
    matrix:
      dataset: ${datasets}
    cmd: python -m stages.evaluate ${item}
    deps: ["data/prepared/${item.dataset}", "data/models/${item.dataset}/main",
           data/requests/code/evaluate.json]
    params: [baselines, seeds, device]
    outs: ["data/results/${item.dataset}/main"]

  train_k:
    matrix:
      dataset: ${datasets}
      K: ${ablate.K}
      seed: ${seeds}
    cmd: python -m stages.train_k ${item}
    deps: ["data/plans/${item.dataset}/K${item.K}-${item.seed}.json"]
    outs: ["data/models/${item.dataset}/ablations/K${item.K}-${item.seed}"]

  train_without:
    matrix:
      dataset: ${datasets}
      term: ${ablate.drop}
      seed: ${seeds}
    cmd: python -m stages.train_without ${item}
    deps: ["data/plans/${item.dataset}/without_${item.term}-${item.seed}.json"]
    outs: ["data/models/${item.dataset}/ablations/without_${item.term}-${item.seed}"]

  ablate:
    matrix:
      dataset: ${datasets}
    cmd: python -m stages.ablate ${item}
    # All of the dataset's models, since the folder of ablations is absent when there are none.
    deps: ["data/prepared/${item.dataset}", "data/models/${item.dataset}",
           data/requests/code/ablate.json]
    params: [ablate, seeds, device]
    outs: ["data/results/${item.dataset}/ablations"]

  report:
    cmd: python -m stages.report
    deps: [data/results, data/requests/code/report.json]
    params: [profile, datasets, seeds, model, loss.drop, ablate]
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
