package doctor

import (
	"cmp"
	"time"

	"pawl/internal/wire/reason"
)

// CheckLink judges the link of a device that has a fleet, by how its last check-in ended.
func CheckLink(lastContact time.Time, failure *reason.Reason) []Finding {
	r := report{check: "fleet link"}
	switch {
	case failure != nil:
		r.add(Fail, cmp.Or(failure.Next, "pawl check-in"), "%s", failure.Text)
	case lastContact.IsZero():
		r.add(Warn, "pawl check-in", "the device has not tried to reach its fleet yet")
	}
	return r.orOK("the fleet accepted a check-in at %s", lastContact.Format(time.RFC3339))
}
