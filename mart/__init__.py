"""An OLAP data mart with a mining layer."""
