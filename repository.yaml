# Makes this repository one that Home Assistant's add-on store can be given.
name: angd
