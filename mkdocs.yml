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
