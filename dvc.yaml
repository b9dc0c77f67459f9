# A stage lists the code that it imports and the params that it reads, and no more.
# In a command, ${item} becomes quoted flags, such as --dataset burgers --seed 0.
vars:
  - {data: {test_files: {}}, own_models: {}} # for a params.yaml that leaves these out

stages:
  check:
    cmd: python -m stages.check
    deps: [params.yaml, stages/check.py, stages/common.py, orthosolver/config, orthosolver/support,
           orthosolver/simulate, orthosolver/description, orthosolver/data,
           orthosolver/sources/benchmarks.py, orthosolver/sources/request.py, orthosolver/check.py]
    outs: [data/checked, data/requests]

  checksum:
    foreach: ${data.local}
    do:
      cmd: python -m stages.checksum --dataset '${key}'
      deps: [data/checked, "${item.path}", stages/checksum.py, stages/common.py, orthosolver/config,
             orthosolver/support, orthosolver/description, orthosolver/data/readers,
             orthosolver/data/checksums.py]
      params: ["data.local.${key}"]
      outs: ["data/raw/${key}/local.md5"]

  checksum_test:
    foreach: ${data.test_files}
    do:
      cmd: python -m stages.checksum_test --dataset '${key}'
      deps: [data/checked, "${item}", stages/checksum_test.py, stages/common.py, orthosolver/config,
             orthosolver/support, orthosolver/description, orthosolver/data/readers,
             orthosolver/data/checksums.py]
      params: [data.local]
      outs: ["data/raw/${key}/test.md5"]

  download:
    matrix:
      dataset: ${datasets}
    cmd: python -m stages.download ${item}
    # The request stands for the params, and holds only those that this dataset's file depends on.
    deps: ["data/requests/${item.dataset}.json", stages/download.py, stages/common.py,
           orthosolver/config, orthosolver/support, orthosolver/simulate, orthosolver/sources,
           orthosolver/description, orthosolver/data/readers, orthosolver/data/writers.py,
           orthosolver/data/split.py, orthosolver/data/window.py]
    outs: ["data/raw/${item.dataset}/source"]

  preprocess:
    matrix:
      dataset: ${datasets}
    cmd: python -m stages.preprocess ${item}
    deps: ["data/raw/${item.dataset}", stages/preprocess.py, stages/common.py, orthosolver/config,
           orthosolver/support, orthosolver/description, orthosolver/prepared.py, orthosolver/data]
    params: [data, "profiles.${profile}.size"]
    outs: ["data/prepared/${item.dataset}"]

  train:
    matrix:
      dataset: ${datasets}
      seed: ${seeds}
    cmd: python -m stages.train ${item}
    deps: ["data/prepared/${item.dataset}", stages/train.py, stages/common.py, orthosolver/config,
           orthosolver/support, orthosolver/description, orthosolver/prepared.py,
           orthosolver/layers, orthosolver/forecast, orthosolver/training, orthosolver/model,
           orthosolver/objective, orthosolver/train_orthosolver.py]
    params: [model.K, loss.drop, device, "profiles.${profile}.networks.orthosolver",
             "profiles.${profile}.train", "profiles.${profile}.objective"]
    outs: ["data/models/${item.dataset}/main/orthosolver-${item.seed}"]

  checksum_model:
    foreach: ${own_models}
    do:
      cmd: python -m stages.checksum_model --baseline '${key}'
      deps: [data/checked, "${item.source}", stages/checksum_model.py, stages/common.py,
             orthosolver/config, orthosolver/support]
      params: ["own_models.${key}"]
      outs: ["data/networks/${key}/source.md5"]

  network:
    matrix:
      baseline: ${baselines}
    cmd: python -m stages.network ${item}
    deps: [data/checked, stages/network.py, stages/common.py, orthosolver/config,
           orthosolver/support]
    params: ["profiles.${profile}.networks"]
    outs: ["data/networks/${item.baseline}/settings.json"]

  train_baseline:
    matrix:
      dataset: ${datasets}
      baseline: ${baselines}
      seed: ${seeds}
    cmd: python -m stages.train_baseline ${item}
    deps: ["data/prepared/${item.dataset}", "data/networks/${item.baseline}",
           stages/train_baseline.py, stages/common.py, orthosolver/config, orthosolver/support,
           orthosolver/description, orthosolver/prepared.py, orthosolver/layers,
           orthosolver/forecast, orthosolver/training, orthosolver/baselines]
    params: [device, "profiles.${profile}.train"]
    outs: ["data/models/${item.dataset}/main/${item.baseline}-${item.seed}"]

  evaluate:
    matrix:
      dataset: ${datasets}
    cmd: python -m stages.evaluate ${item}
    deps: ["data/prepared/${item.dataset}", "data/models/${item.dataset}/main", stages/evaluate.py,
           stages/common.py, orthosolver/config, orthosolver/support, orthosolver/description,
           orthosolver/prepared.py, orthosolver/layers, orthosolver/forecast, orthosolver/model,
           orthosolver/baselines, orthosolver/objective/club.py, orthosolver/analysis]
    params: [baselines, seeds, device]
    outs: ["data/results/${item.dataset}/main"]

  train_k:
    matrix:
      dataset: ${datasets}
      K: ${ablate.K}
      seed: ${seeds}
    cmd: python -m stages.train_k ${item}
    deps: ["data/prepared/${item.dataset}", stages/train_k.py, stages/common.py, orthosolver/config,
           orthosolver/support, orthosolver/description, orthosolver/prepared.py,
           orthosolver/layers, orthosolver/forecast, orthosolver/training, orthosolver/model,
           orthosolver/objective, orthosolver/train_orthosolver.py]
    params: [loss.drop, device, "profiles.${profile}.networks.orthosolver",
             "profiles.${profile}.train", "profiles.${profile}.objective"]
    outs: ["data/models/${item.dataset}/ablations/K${item.K}-${item.seed}"]

  train_without:
    matrix:
      dataset: ${datasets}
      term: ${ablate.drop}
      seed: ${seeds}
    cmd: python -m stages.train_without ${item}
    deps: ["data/prepared/${item.dataset}", stages/train_without.py, stages/common.py,
           orthosolver/config, orthosolver/support, orthosolver/description,
           orthosolver/prepared.py, orthosolver/layers, orthosolver/forecast, orthosolver/training,
           orthosolver/model, orthosolver/objective, orthosolver/train_orthosolver.py]
    params: [model.K, loss.drop, device, "profiles.${profile}.networks.orthosolver",
             "profiles.${profile}.train", "profiles.${profile}.objective"]
    outs: ["data/models/${item.dataset}/ablations/without_${item.term}-${item.seed}"]

  ablate:
    matrix:
      dataset: ${datasets}
    cmd: python -m stages.ablate ${item}
    # All of the dataset's models, since the folder of ablations is absent when there are none.
    deps: ["data/prepared/${item.dataset}", "data/models/${item.dataset}", stages/ablate.py,
           stages/common.py, orthosolver/config, orthosolver/support, orthosolver/description,
           orthosolver/prepared.py, orthosolver/layers, orthosolver/forecast, orthosolver/model,
           orthosolver/analysis]
    params: [ablate, seeds, device]
    outs: ["data/results/${item.dataset}/ablations"]

  report:
    cmd: python -m stages.report
    deps: [data/results, stages/report.py, stages/common.py, orthosolver/config,
           orthosolver/support, orthosolver/description, orthosolver/report,
           orthosolver/analysis/intervals.py, orthosolver/analysis/neighbours.py,
           orthosolver/analysis/theorem.py]
    params: [profile, datasets, seeds, model.K, loss.drop, ablate]
    metrics:
      - reports/metrics.json: {cache: false}
    outs:
      - reports/detailed_metrics.json: {cache: false}
      - reports/report.md: {cache: false}
      - reports/index.html: {cache: false}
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
