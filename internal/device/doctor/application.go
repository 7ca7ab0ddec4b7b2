package doctor

import "pawl/internal/wire/reason"

// CheckApplicationBus judges whether a running agent has its name on the system bus.
func CheckApplicationBus(name string, owned Result[bool]) []Finding {
	r := report{check: "application"}
	switch {
	case owned.Err != nil:
		r.add(Warn, "start the system bus", "no application can reach the agent: %v", owned.Err)
	case !owned.Value:
		why := reason.BusUnavailable.Because("no application can reach the agent: it does not have the name %s on the system bus, and its log says why", name)
		r.add(Warn, why.Next, "%s", why.Text)
	}
	return r.orOK("the agent is %s on the system bus", name)
}
