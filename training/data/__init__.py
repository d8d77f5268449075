"""From folders of photos, renders and feedback to training batches."""
