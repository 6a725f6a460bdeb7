"""One folder for each feature. `recalld.app` has their order."""
