package service

import (
	"cmp"
	"context"
	"io"
	"slices"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// TakeReport takes a device's report file as it would a check-in. The device vouches for the
// content, so a token from before a restore may bring it too: the review needs it.
func (s Devices) TakeReport(ctx context.Context, by fleet.Operator, content io.Reader) (receipt fleet.Receipt, err error) {
	if err := operateInScope.Check(by); err != nil {
		return receipt, err
	}
	file, err := readReportFile(content)
	if err != nil {
		return receipt, err
	}
	return writeChecked(ctx, s.core, by, operateInScope, func(c *change, _ fleet.Operator) (fleet.Receipt, error) {
		receipt := fleet.Receipt{Device: file.Report.Status.Device}
		why, err := c.takeReportFile(&file)
		if why != nil {
			receipt.Reason, receipt.Result = *why, resultOf(why.Code)
		}
		return receipt, err
	})
}

func readReportFile(content io.Reader) (file protocol.ReportFile, err error) {
	read, err := io.ReadAll(io.LimitReader(content, protocol.MaxBodyBytes+1))
	switch {
	case err != nil:
		return file, reason.BadRequest.Because("the request's body broke off")
	case len(read) > protocol.MaxBodyBytes:
		return file, reason.TooLarge.Because("the file is larger than any report, of which the limit is %d bytes", protocol.MaxBodyBytes)
	}
	if file, err = protocol.ParseReportFile(read); err != nil {
		return file, err
	}
	return file, rollout.CheckReportFile(file.Report)
}

func resultOf(code reason.Code) fleet.ReportResult {
	switch code {
	case reason.ReportTaken:
		return fleet.ReportTaken
	case reason.ReportRepeated:
		return fleet.ReportRepeated
	case reason.ReportOld:
		return fleet.ReportOld
	case reason.EnrolmentPending:
		return fleet.ReportPending
	default:
		return fleet.ReportRefused
	}
}

// takeReportFile says what became of the file. A refusal is no error, since it may leave a claim to be saved.
func (c *change) takeReportFile(file *protocol.ReportFile) (*reason.Reason, error) {
	id := file.Report.Status.Device
	if err := c.load(id); err != nil {
		return nil, err
	}
	if refusal, err := c.authenticateFile(file); refusal != nil || err != nil {
		return refusal, err
	}
	r, dates := c.records[id], rollout.Dates{Stamp: c.timeOfStamp(file.Stamp), Clock: file.Made}
	if why := r.WhyNotNews(file.Report, dates, c.now); why != nil {
		return why, nil
	}
	r.ReportKey = file.Key
	if err := c.applyReport(r, file.Report.Proof, func() rollout.ReportResult {
		return c.state.ApplyReportFile(r.Device, file.Report, dates, c.now)
	}); err != nil {
		return nil, err
	}
	version := cmp.Or(reason.Clip(r.Status().Observed.Version, 100), "an unknown version")
	c.note(r, "device.report", "its report was brought as a file: it runs %s", version)
	if err := c.stepCampaigns(); err != nil {
		return nil, err
	}
	taken := reason.ReportTaken.Because("it runs %s", version)
	detail, err := c.detail(id)
	switch {
	case c.state.Freeze != nil:
		taken = taken.Code.Because("%s; %v", taken.Text, c.narrowed().state.CheckNotFrozen()).Then("pawl-fleet review")
	case slices.ContainsFunc(detail.Queue, func(item fleet.QueueItem) bool { return item.AnsweredBy == "" }):
		taken = taken.Code.Because("%s, and has a question in the queue", taken.Text).Then("pawl-fleet device show %s", rollout.Operand(id))
	case detail.Why.Code == reason.AwaitingCheckIn:
		taken = taken.Code.Because("%s, and the fleet has more to tell it", taken.Text).Then("export to the stick again")
	}
	return taken, err
}

// authenticateFile enrols the device if it must, by the rules of a link.
func (c *change) authenticateFile(file *protocol.ReportFile) (refusal *reason.Reason, err error) {
	id := file.Report.Status.Device
	known := deviceOf(c.records[id])
	credential := known.CredentialOf(file)
	refused := known.CheckCredential(credential)
	if reason.Is(refused, reason.NotEnrolled) {
		token, err := c.tokenBehind(file)
		if err != nil {
			return nil, err
		}
		applicant, unusable := c.vouchedFor(known, token, file.ByToken != "", file.HasToken)
		applicant.Credential, applicant.ReportKey, applicant.ByFile, applicant.From = credential, file.Key, true, "a report file that "+c.by+" brought"
		if refused, err = c.considerApplicant(id, file.Report.Proof, applicant, token, unusable); err != nil {
			return nil, err
		}
	}
	switch {
	case refused == nil:
		return nil, nil
	case reason.Is(refused, reason.EnrolmentPending):
		return reason.Of(refused).Then("compare that with what pawl report prints on the device, run pawl-fleet queue admit, and bring the report again"), nil
	case reason.Is(refused, reason.NotEnrolled) && known == nil:
		return reason.Of(refused).Then("give the device a valid enrolment token, or add its id with: pawl-fleet device import"), nil
	case reason.Is(refused, reason.NotEnrolled):
		return reason.NotEnrolled.Because("the report is not signed with the device's credential, and no valid enrolment token vouches for another").
			Then("if the device has a new credential, give it a valid enrolment token"), nil
	}
	return reason.Of(refused), nil
}

// tokenBehind returns the token that made the file's voucher, or nil.
func (v view) tokenBehind(file *protocol.ReportFile) (*store.Token, error) {
	hashes, err := v.tx.TokenHashes()
	for _, hash := range hashes {
		if file.HasToken(hash) {
			return v.tx.TokenWith(hash)
		}
	}
	return nil, err
}
