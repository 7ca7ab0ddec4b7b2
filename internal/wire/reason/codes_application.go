package reason

// Reasons about who can reach the agent and its state.
var (
	BusUnavailable = define("bus-unavailable", ExitFailure,
		"The agent is not on the system bus, so no application can see or answer it. Updates and the command line work all the same.",
		"put org.pawl.Agent1.conf into /usr/share/dbus-1/system.d, and reload the bus")
	NeedsRoot = define("needs-root", ExitFailure,
		"The user who runs the command may not use the device's state or settings.", "run it again as root, as with sudo")
)
