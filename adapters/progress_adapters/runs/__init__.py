"""`Runs`: start work whose run is kept in a store, then watch, stop and answer it from any process."""
