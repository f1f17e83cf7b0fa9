//! Code objects, containers and translator runs for rjcheck.
