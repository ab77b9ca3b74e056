# The site's reading order. A test checks that it lists every notebook.
website:
  sidebar:
    contents:
      - index.ipynb
      - reference.ipynb
      - section: Course
        contents:
          - course/1_entanglement.ipynb
          - course/2_tensor_networks.ipynb
          - course/3_duality.ipynb
          - course/4_scalar_field.ipynb
          - course/5_learning_gravity.ipynb
          - course/6_your_own_data.ipynb
          - course/shots_to_geometry.ipynb
      - section: Utilities
        contents:
          - 0_utils/backend.ipynb
          - 0_utils/display.ipynb
          - 0_utils/errors.ipynb
          - 0_utils/estimate.ipynb
          - 0_utils/io.ipynb
          - 0_utils/output_guard.ipynb
          - 0_utils/validation.ipynb
      - section: Data
        contents:
          - 1_data/regions.ipynb
          - 1_data/purity_table.ipynb
          - 1_data/symmetry.ipynb
          - 1_data/consistency.ipynb
          - 1_data/csv_writer.ipynb
          - 1_data/region_selection.ipynb
          - 1_data/splitting.ipynb
          - 1_data/dataset.ipynb
          - 1_data/csv_reader.ipynb
          - 1_data/states.ipynb
          - 1_data/examples.ipynb
          - 1_data/free_fermions.ipynb
          - 1_data/shot_formats.ipynb
          - 1_data/shadows.ipynb
          - 1_data/measurements.ipynb
          - 1_data/mps.ipynb
          - 1_data/files.ipynb
      - section: Bulk
        contents:
          - 2_bulk/lattice.ipynb
          - 2_bulk/network.ipynb
          - 2_bulk/geometry.ipynb
          - 2_bulk/interface.ipynb
          - 2_bulk/ising.ipynb
          - 2_bulk/scalar.ipynb
          - 2_bulk/registry.ipynb
          - 2_bulk/wick.ipynb
      - section: Models
        contents:
          - 3_models/generator.ipynb
          - 3_models/file_format.ipynb
          - 3_models/monte_carlo.ipynb
          - 3_models/msre.ipynb
          - 3_models/purity_estimator.ipynb
          - 3_models/sampler.ipynb
          - 3_models/model.ipynb
          - 3_models/serialization.ipynb
      - section: Training
        contents:
          - 4_training/losses.ipynb
          - 4_training/config.ipynb
          - 4_training/metrics.ipynb
          - 4_training/static_fit.ipynb
          - 4_training/bulk_selection.ipynb
          - 4_training/optimizer.ipynb
          - 4_training/stochastic_step.ipynb
          - 4_training/stochastic_fit.ipynb
          - 4_training/checkpoints.ipynb
          - 4_training/pipeline.ipynb
          - 4_training/result.ipynb
          - 4_training/trainer.ipynb
      - section: Analysis
        contents:
          - 5_analysis/correlation_decay.ipynb
          - 5_analysis/field_statistics.ipynb
          - 5_analysis/mutual_information.ipynb
      - section: Experiments
        contents:
          - 6_experiments/executors.ipynb
          - 6_experiments/jobs.ipynb
          - 6_experiments/sweeps.ipynb
          - 6_experiments/findings.ipynb
          - 6_experiments/claims.ipynb
          - 6_experiments/reproduction.ipynb
      - section: Figures and explorers
        contents:
          - 7_show/style.ipynb
          - 7_show/network_drawing.ipynb
          - 7_show/disc.ipynb
          - 7_show/bulk_figures.ipynb
          - 7_show/docstrings.ipynb
          - 7_show/teaching.ipynb
          - 7_show/widgets.ipynb
          - 7_show/explorer_figures.ipynb
          - 7_show/figures.ipynb
          - 7_show/training_widget.ipynb
          - 7_show/explorers.ipynb
          - 7_show/findings_figures.ipynb
      - section: Command line
        contents:
          - 8_cli/arguments.ipynb
          - 8_cli/output_directory.ipynb
          - 8_cli/terminal.ipynb
          - 8_cli/html.ipynb
          - 8_cli/reports.ipynb
          - 8_cli/paper_report.ipynb
          - 8_cli/result_records.ipynb
          - 8_cli/training_commands.ipynb
          - 8_cli/commands.ipynb
          - 8_cli/main.ipynb
      - api.ipynb
