package fleet

import (
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Statements are what a device would be told now, for another carrier such as a USB stick.
type Statements struct {
	Deliveries []protocol.Delivery `json:"deliveries"`
}

// StatementFile names a delivery on a USB stick. The name comes from the content and
// from the device that it is for, so the exports of a whole site can share a directory.
func StatementFile(delivery protocol.Delivery) string {
	var recipient statement.DeviceID
	if signed, err := statement.Parse([]byte(delivery.Statement)); err == nil {
		if address, _ := signed.Address(); len(address.Scope.Devices) == 1 { // The server made it.
			recipient = address.Scope.Devices[0]
		}
	}
	return protocol.StatementFile(recipient, delivery.Statement)
}

// ExportRequest asks for the statements of many devices.
type ExportRequest struct {
	Selector string `json:"selector" doc:"Retired devices are left out."`
	After    string `json:"after,omitempty" doc:"The next of the page before."`
}

// Export is one device's part of a stick.
type Export struct {
	Device statement.DeviceID `json:"device"`
	Statements
	NoIntent *reason.Reason `json:"no_intent,omitzero" doc:"Why there is no intent among the deliveries."`
}

// Stamp dates a stick.
type Stamp struct {
	Text string `json:"text" doc:"The content of pawl-stamp.txt. A report that repeats it was made after now."`
}

// ReportResult is what became of a report file.
type ReportResult string

// Only a report that is taken changes what the fleet knows of its device. One that is pending has left a claim.
const (
	ReportTaken    ReportResult = "taken"
	ReportRepeated ReportResult = "repeated"
	ReportOld      ReportResult = "old"
	ReportPending  ReportResult = "pending"
	ReportRefused  ReportResult = "refused"
)

// Receipt answers a report file.
type Receipt struct {
	Device statement.DeviceID `json:"device,omitempty"`
	Result ReportResult       `json:"result" enum:"taken,repeated,old,pending,refused"`
	reason.Reason
}
