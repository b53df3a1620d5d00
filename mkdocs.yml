site_name: tcsim
site_description: Runs NVIDIA tensor-core kernels on a CPU, bit for bit
site_dir: build/site
use_directory_urls: false
theme:
  name: readthedocs
markdown_extensions:
  - toc:
      permalink: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [apps/python]
          options: {show_root_heading: true, show_source: false, show_if_no_docstring: true, filters: ["!^_"]}
validation:
  anchors: warn
nav:
  - index.md
  - install.md
  - Tutorial:
      - tutorial/index.md
      - tutorial/1-fragment.md
      - tutorial/2-quadpairs.md
      - tutorial/3-descriptor.md
      - tutorial/4-scales.md
      - tutorial/5-pipeline.md
      - tutorial/6-ci.md
      - tutorial/7-debugger.md
  - Guides:
      - guides/cuda.md
      - guides/triton.md
      - guides/cute-dsl.md
      - guides/ci.md
      - guides/adopting.md
  - Reference:
      - glossary.md
      - commands.md
      - exec.md
      - checks.md
      - rules.md
      - policy.md
      - explain.md
      - layouts.md
      - debugger.md
      - coverage.md
      - launches.md
      - captures.md
      - gpu.md
      - python.md
      - cublas.md
      - library.md
      - api.md
  - How the model was established:
      - support.md
      - arithmetic.md
      - special-functions.md
      - hopper.md
      - blackwell.md
      - rubin.md
      - corpus.md
  - Inside tcsim:
      - architecture.md
      - speed.md
