"""SHIM: the former core, until model/ is moved onto the public one."""
