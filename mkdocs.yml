site_name: eigenpipe
site_description: Exact, fast PCA pipelines that deploy anywhere
# Pages then also open from disk, with no server.
use_directory_urls: false

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]

validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }
            members: false
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - index.md
  - tutorial.md
  - Guides:
      - tables.md
      - missing-values.md
      - selection.md
      - interpretation.md
      - vectors.md
      - streaming.md
      - monitoring.md
      - deployment.md
      - scikit-learn.md
      - plugins.md
      - beyond-pca.md
      - applications.md
  - Reference:
      - reference/pipelines.md
      - reference/preprocessing.md
      - reference/decompositions.md
      - reference/selection.md
      - reference/diagnostics.md
      - reference/plots.md
      - reference/plugins.md
      - input.md
      - format.md
  - Explanations:
      - stages.md
      - mathematics.md
      - accuracy.md
      - performance.md
      - benchmarks.md
      - architecture.md
