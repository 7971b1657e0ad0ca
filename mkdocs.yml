site_name: pyrotopics
site_description: Topic models over time, built on Pyro
strict: true
use_directory_urls: false

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]

markdown_extensions:
  - admonition
  - pymdownx.snippets: { check_paths: true, dedent_subsections: true }
  - pymdownx.superfences
  - toc: { permalink: true }

# The plugin `offline` would fetch a script of this name from the network.
extra:
  polyfills: [iframe-worker.js]

plugins:
  - offline
  - search:
      separator: '[\s\-,:;!=\[\]{}()"`/]+|\.(?!\d)'
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - study.md
  - Read your documents:
      - corpus.md
      - exports.md
      - short-texts.md
      - migrating.md
  - Fit a model:
      - choosing.md
      - fitting.md
      - diagnostics.md
  - Get answers:
      - topics.md
      - results.md
      - effects.md
      - formulas.md
      - words.md
      - correlations.md
      - lineage.md
      - checking.md
      - growing.md
  - Show them:
      - plots.md
      - report.md
      - cli.md
  - Models:
      - models/lda.md
      - models/utm.md
      - models/cutm.md
      - models/tot.md
      - models/etm.md
      - models/detm.md
      - models/dsntm.md
      - models/dtm.md
      - extending.md
  - Evidence:
      - quality.md
      - performance.md
      - papers/dsntm.md
      - papers/cutm.md
  - Reference:
      - api.md
      - limits.md
      - format.md
      - architecture.md
