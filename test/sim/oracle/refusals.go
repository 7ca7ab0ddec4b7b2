package oracle

import "slices"

// Reason is why a device said no, or not yet.
type Reason struct{ Code, Text string }

type refusals struct{ given []Reason }

// Refused checks the reason that came with a refusal, and expects it in the log.
func (d *Device) Refused(why Reason) {
	d.Require(why.Code != "" && why.Text != "", SilentRefusal, "a refusal has the code %q and the text %q", why.Code, why.Text)
	d.given = append(d.given, why)
}

// LogLost notes that both copies of the log are gone.
func (d *Device) LogLost() { d.given = nil }

// Logged checks that the log has every refusal.
func (d *Device) Logged(log []Reason) {
	for _, why := range d.given {
		d.Require(slices.Contains(log, why), SilentRefusal, "the log lacks the refusal %v", why)
	}
}
