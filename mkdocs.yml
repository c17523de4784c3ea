site_name: sparsight
site_description: Explain data by a few active causes.
use_directory_urls: false  # so that the built pages open from disk
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from the network
validation:
  anchors: warn
  nav:
    omitted_files: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Guides: [causes.md, causes-study.md, objects.md, restoration.md, coding.md, network.md, reports.md, scaling.md]
  - Files: [inputs.md, images.md, model-files.md]
  - Background: [causes-method.md, causes-paper.md, papers.md, code.md]
  - Reference:
      - reference/causes.md
      - reference/objects.md
      - reference/coding.md
      - reference/network.md
      - reference/io.md
      - reference/report.md
      - reference/datasets.md
      - reference/core.md
  - Benchmarks:
      - benchmarks.md
      - benchmarks/causes.md
      - benchmarks/photographs.md
      - benchmarks/objects.md
      - benchmarks/network.md
      - benchmarks/restoration.md
      - benchmarks/coding.md
      - benchmarks/tables.md
      - benchmarks/scaling.md
      - benchmarks/paths.md
