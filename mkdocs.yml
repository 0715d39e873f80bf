# The manual as a site. `./run docs` builds it, and fails on a broken link or on a page that is not listed here.
site_name: Levee
site_description: A GPU reconstruction service for particle physics
site_dir: build-docs
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - toc: {permalink: true}
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - pymdownx.snippets: {check_paths: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [client/python/src]
          options: {show_root_heading: true, show_source: false, show_signature_annotations: true}
nav:
  - index.md
  - Start:
      - start/installing.md
      - start/first-job.md
      - start/bad-event.md
      - start/concepts.md
  - Use:
      - use/command-line.md
      - use/comparing.md
      - use/many-files.md
      - use/python.md
      - use/analysis.md
      - use/pictures.md
      - use/client-library.md
      - use/shared-memory.md
      - use/triton.md
      - use/conditions.md
      - use/cms-conditions.md
      - use/simulator.md
      - use/tpc-simulator.md
  - Pipelines:
      - pipelines/ecal.md
      - pipelines/ecal-clusters.md
      - pipelines/tpc.md
      - pipelines/tpc-tracking.md
      - pipelines/tpc-compression.md
      - pipelines/tpc-physics.md
      - pipelines/tpc-conditions.md
      - pipelines/matrix-element.md
      - pipelines/reweighting.md
      - pipelines/reduce.md
  - Operate:
      - operate/server.md
      - operate/operations.md
      - operate/deployment.md
      - operate/sizing.md
      - operate/monitoring.md
      - operate/runbook.md
      - operate/amd.md
  - Reference:
      - reference/configuration.md
      - reference/errors.md
      - reference/metrics.md
      - reference/protocol.md
      - reference/file-formats.md
      - reference/manifest.md
      - reference/python-api.md
      - reference/cpp-api.md
      - reference/performance.md
      - reference/profiles.md
      - reference/limits.md
      - reference/untried.md
  - Develop:
      - develop/architecture.md
      - develop/threads.md
      - develop/adding-a-pipeline.md
      - develop/testing.md
      - develop/fuzzing.md
      - develop/releasing.md
