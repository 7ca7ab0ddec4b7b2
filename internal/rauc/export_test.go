package rauc

// InspectWithProgram is how a client reads a manifest on RAUC 1.8.
var InspectWithProgram = inspectWithProgram
