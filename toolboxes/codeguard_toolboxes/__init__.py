"""The bundled toolboxes. Load them by name; they use only the public toolbox API."""
