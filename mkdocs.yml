site_name: OrthoSolver
strict: true
use_directory_urls: false # so that the site also opens from a folder
hooks: [docs/hooks.py]
exclude_docs: /hooks.py
not_in_nav: /reports/
validation: {anchors: warn, omitted_files: warn, unrecognized_links: warn}

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: {icon: material/weather-night, name: Dark theme}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: {icon: material/weather-sunny, name: Light theme}

markdown_extensions: [pymdownx.highlight, pymdownx.superfences, toc: {permalink: true}]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            members: false
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - Tutorials:
      - tutorials/array.md
      - tutorials/sea-temperature.md
      - tutorials/from-pod.md
      - tutorials/mesh.md
      - tutorials/sensors.md
  - examples/index.md
  - How to:
      - how-to/train.md
      - how-to/your-data.md
      - how-to/long-rollouts.md
      - how-to/sensors.md
      - how-to/pipeline.md
      - how-to/compare.md
      - how-to/scale.md
  - Reference:
      - reference/api.md
      - reference/commands.md
      - reference/parameters.md
      - reference/data.md
      - reference/metrics.md
      - reference/benchmarks.md
      - reference/baselines.md
      - reference/formats.md
  - method.md
  - results.md
  - development.md
