package store

import (
	"strconv"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Summary is all that is stored of one device, with what lists and sums derive from it.
type Summary struct {
	Doc string
	Columns
	Labels    map[string]string
	Questions map[QuestionKey]rollout.QueueItem
	Needs     []rollout.DeviceNeed
	// Counted are the sums that the device adds one to.
	Counted []CountKey
	// Reconcile is the digest of the reconcile statement that waits for it, if any.
	Reconcile digest.SHA256
}

// Columns are what idle check-ins change in bulk, and what queries filter by.
type Columns struct {
	Oldest              rollout.ID
	SeenAt, DueAt       time.Time
	Version, Compatible string
	Epoch               statement.Epoch
	Condition           rollout.Condition
	Ahead               bool
}

// QuestionKey tells a device's questions apart.
type QuestionKey struct {
	Question rollout.Question
	Key      string
}

func summarise(d *rollout.Device, doc string) (*Summary, error) {
	observed := d.Status().Observed
	indexed := func(text string) string { return reason.Clip(Storable(text), rollout.MaxReportedNameBytes) }
	s := &Summary{Doc: doc, Labels: d.Labels(), Questions: map[QuestionKey]rollout.QueueItem{}, Columns: Columns{
		Oldest: d.Oldest, SeenAt: d.SeenAt, DueAt: d.DueAt, Version: indexed(observed.Version), Compatible: indexed(d.Compatible()),
		Condition: d.Condition(), Epoch: d.Status().Epoch, Ahead: d.Ahead != nil && !d.Revoked && !d.Retired,
	}}
	for _, item := range d.OpenQuestions() {
		s.Questions[QuestionKey{item.Question, item.Key}] = item
	}
	for _, need := range d.Needs() {
		s.Needs = append(s.Needs, rollout.DeviceNeed{ID: rollout.NeedID(Storable(string(need.ID))), Text: reason.Clip(Storable(need.Text), reason.MaxTextBytes)})
	}
	if command := d.Commands.Reconcile; command != nil {
		s.Reconcile = digest.Of(rollout.Payload(*command))
	}
	return s, s.count(d)
}

func (s *Summary) count(d *rollout.Device) error {
	for key := range s.Questions {
		s.Counted = append(s.Counted, CountKey{ByQuestion, string(key.Question)})
	}
	for _, need := range s.Needs {
		s.Counted = append(s.Counted, CountKey{ByNeed, string(need.ID)})
	}
	if d.Retired {
		s.Counted = append(s.Counted, CountKey{RetiredByVersion, s.Version})
		return nil
	}
	s.Counted = append(s.Counted, CountKey{ByCondition, string(s.Condition)}, CountKey{ByVersion, s.Version})
	if d.Unheld != 0 && d.Carried != nil {
		s.Counted = append(s.Counted, CountKey{byUnlinked, idName(d.Unheld)})
	} else if d.Unheld != 0 {
		s.Counted = append(s.Counted, CountKey{byUnheld, idName(d.Unheld)})
	}
	if !d.LastFreezeHeard.IsZero() {
		s.Counted = append(s.Counted, CountKey{byFreeze, freezeName(d.LastFreezeHeard)})
	}
	if status := d.Status(); d.Report != nil && !d.Revoked {
		name, err := Encode(statement.Domain{Authority: status.Authority, Epoch: status.Epoch})
		if err != nil {
			return err
		}
		s.Counted = append(s.Counted, CountKey{byDomain, name})
		if d.Carried == nil {
			s.Counted = append(s.Counted, CountKey{byInterval, strconv.Itoa(d.Report.Interval)})
		}
	}
	if s.Ahead {
		name, err := Encode(d.Ahead)
		if err != nil {
			return err
		}
		s.Counted = append(s.Counted, CountKey{byHolding, name})
	}
	return nil
}
