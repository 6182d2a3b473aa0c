"""The stages of the pipeline, each written once for any runner and store."""
