package oracle

// Believed checks what the device takes a service to have said of a deed, "done" or
// "absent", against whether the service itself knew of it.
func (d *Device) Believed(deed Deed, believed string, known bool) {
	d.Require(believed != "done" || known, FalseAnswer, "the service is taken to have done %s, and knows nothing of it", deed)
	d.Require(believed != "absent" || !known, FalseAnswer, "the service is taken not to know %s, and knows it", deed)
}
