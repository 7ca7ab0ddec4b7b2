package rollout

import (
	"cmp"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

const (
	// maxClosedActions bounds the ids whose feedback is late rather than unknown.
	maxClosedActions = 16
	// An id is the time since idEpoch plus up to idSpread for the device. A restored database
	// thus uses none again, neighbours seldom share one, and 32 bits last until 2060.
	idEpoch  = 1_700_000_000
	idSpread = 1_000_000_000
	// A client gets so many polls to look at a cancel, and at least this long.
	pollsPerCancel = 3
	shortestCancel = 30 * time.Second
)

// HawkbitAction is one offer of a bundle to a hawkBit client.
type HawkbitAction struct {
	ID int64 `json:"id"`
	// Intent is the digest of its assignment.
	Intent digest.SHA256 `json:"intent"`
	Bundle digest.SHA256 `json:"bundle"`
	// Told means that the client has sent its attributes since the offer.
	Told bool `json:"told,omitzero"`
	// Released means that the client could have the whole bundle.
	Released bool `json:"released,omitzero"`
	// Begun means that, or that it has spoken of an install. The action then has an attempt, and is offered no more.
	Begun bool `json:"begun,omitzero"`
	// Installing means that the client has said so, and Fault is the last error that it has named.
	Installing bool        `json:"installing,omitzero"`
	Fault      string      `json:"fault,omitempty"`
	Cancel     cancelStage `json:"cancel,omitempty"`
	CancelAt   time.Time   `json:"cancel_at,omitzero"`
}

// cancelStage is how far an action's cancel has come.
type cancelStage string

const (
	cancelDue     cancelStage = "due"
	cancelFetched cancelStage = "fetched"
	// cancelInTime means that the client has since spoken of its download, and so had not begun to install.
	cancelInTime   cancelStage = "in-time"
	cancelRejected cancelStage = "rejected"
)

func (a HawkbitAction) isCancelling() bool { return a.Cancel != "" && a.Cancel != cancelRejected }

func (a HawkbitAction) links(active *protocol.Attempt) (poll HawkbitPoll) {
	switch inDoubt := a.Begun && active != nil && active.State == protocol.Unknown; {
	case a.isCancelling() && !inDoubt:
		poll.Cancel = a.ID
	case !a.Begun:
		poll.Offer = a.ID
	}
	return poll
}

// openAction offers the desired intent, unless the client may still be at work or has nothing to do.
func (s *StandIn) openAction() {
	d, h := s.device, &s.device.Hawkbit
	desired, active := d.desired(), d.ActiveAttempt()
	switch {
	case h.Action.ID != 0 && !h.Action.Begun, s.fleet.runs(d, desired.Artifact.SHA256) && active == nil:
		return
	case active == nil, active.State == protocol.Unknown:
	case active.State == protocol.Dispatched, active.Bundle == desired.Artifact.SHA256:
		return
	}
	s.closeAction()
	id := s.now.Unix() - idEpoch + int64(crc32.ChecksumIEEE([]byte(d.ID))%idSpread)
	h.Action = HawkbitAction{ID: max(id, slices.Max(append([]int64{0}, h.Closed...))+1), Intent: desired.Digest, Bundle: desired.Artifact.SHA256}
	s.note(reason.FleetActed.Because("action %d offers %s to the hawkBit client", h.Action.ID, s.fleet.Bundles[h.Action.Bundle].Title()))
}

func (s *StandIn) closeAction() {
	if h := &s.device.Hawkbit; h.Action.ID != 0 {
		h.Closed, h.Action = append(slices.Clone(h.Closed[max(len(h.Closed)+1-maxClosedActions, 0):]), h.Action.ID), HawkbitAction{}
	}
}

// actionStands reports whether the fleet still wants the open action.
func (s *StandIn) actionStands() bool {
	action := s.device.Hawkbit.Action
	return action.Intent == s.device.desired().Digest && (s.wanted || action.Begun && s.isGoal)
}

func (s *StandIn) cancelUnwanted() {
	d, action := s.device, &s.device.Hawkbit.Action
	inDoubt := action.Begun && (d.Silent || d.ActiveAttempt().State == protocol.Unknown)
	if action.ID != 0 && action.Cancel == "" && !s.actionStands() && !inDoubt {
		action.Cancel, action.CancelAt = cancelDue, s.now
	}
}

// dropIgnoredCancel ends an action whose client polls again with no answer to the cancel. It cannot install: it never had the whole bundle.
func (s *StandIn) dropIgnoredCancel() {
	action := s.device.Hawkbit.Action
	hadItsChance := action.Cancel != cancelDue || s.now.Sub(action.CancelAt) >= max(pollsPerCancel*s.settings.Poll, shortestCancel)
	if !action.Begun && action.isCancelling() && hadItsChance {
		s.closeUnbegun()
	}
}

func (s *StandIn) closeUnbegun() {
	s.note(reason.FleetActed.Because("action %d is cancelled; the hawkBit client never had the whole bundle", s.device.Hawkbit.Action.ID))
	s.closeAction()
}

// on begins a request about an action, which must be open.
func (s *StandIn) on(id int64) (*HawkbitAction, error) {
	d, h := s.device, &s.device.Hawkbit
	if h.Speaks && id != 0 && id == h.Action.ID {
		if s.begin(); id == h.Action.ID {
			return &h.Action, nil
		}
	}
	if slices.Contains(h.Closed, id) {
		return nil, reason.ActionClosed.Because("action %d is over", id)
	}
	return nil, reason.NotFound.Because("device %s has no action %d", d.ID, id)
}

// Deployment returns the bundle of an action that is still offered.
func (s *StandIn) Deployment(id int64) (Bundle, error) {
	bundle, err := s.Artifact(id)
	if action := s.device.Hawkbit.Action; err == nil && action.isCancelling() {
		return Bundle{}, reason.NotFound.Because("action %d is being cancelled", id)
	}
	return bundle, err
}

// Artifact returns the bundle of an action that the client may go on with.
func (s *StandIn) Artifact(id int64) (Bundle, error) {
	action, err := s.on(id)
	if err != nil {
		return Bundle{}, reason.NotFound.Because("%s", reason.Of(err).Text)
	}
	if s.tend(); action.ID != id || !action.Begun && action.isCancelling() {
		return Bundle{}, reason.NotFound.Because("action %d is being cancelled", id)
	}
	return s.fleet.Bundles[action.Bundle], nil
}

// Release lets the client have the bundle's last byte. It must be saved first: from then on the client may install.
func (s *StandIn) Release(id int64) error {
	_, err := s.Artifact(id)
	switch action := &s.device.Hawkbit.Action; {
	case err != nil:
		return err
	case action.Released || s.actionStands():
		s.beginAttempt()
		action.Released = true
	default:
		// Some clients speak of an install before their download.
		s.giveBack("action %d is cancelled; the hawkBit client never had the whole bundle")
		err = reason.NotFound.Because("action %d is cancelled", id)
	}
	s.tend()
	return err
}

// giveBack ends an attempt that has installed nothing. The format takes the action's id.
func (s *StandIn) giveBack(format string) {
	d, action := s.device, s.device.Hawkbit.Action
	if s.end(protocol.Withdrawn, reason.AttemptGivenBack.Because(format, action.ID)); d.desired().Digest == action.Intent {
		d.Report.Status.Desired.AttemptsLeft = 1
	}
}

// FetchCancel takes the client's look at a cancel.
func (s *StandIn) FetchCancel(id int64) error {
	action, err := s.on(id)
	if err != nil || !action.isCancelling() {
		return reason.NotFound.Because("device %s has no action %d that is being cancelled", s.device.ID, id)
	}
	action.Cancel = cancelFetched
	return nil
}

// FeedbackKind is what a client's feedback comes to.
type FeedbackKind int

// The kinds of feedback.
const (
	// FeedbackNoted changes nothing.
	FeedbackNoted FeedbackKind = iota
	FeedbackDownloading
	FeedbackInstalling
	FeedbackSucceeded
	FeedbackFailed
	// FeedbackDownloadFailed means that nothing was installed.
	FeedbackDownloadFailed
	FeedbackCancelled
	FeedbackRejected
)

// Feedback is a client's word on an action or its cancel.
type Feedback struct {
	Kind FeedbackKind
	Text string
	// IsFault marks the cause of a failure that is yet to be reported.
	IsFault bool
}

func (f Feedback) text() string {
	return reason.Clip(reason.RedactQuotes(f.Text), reason.MaxTextBytes/3)
}

// TakeFeedback takes the client's word on an action. One that comes too late is refused, and a result in it is kept in the timeline.
func (s *StandIn) TakeFeedback(id int64, feedback Feedback) error {
	action, err := s.on(id)
	if isResult := feedback.Kind == FeedbackSucceeded || feedback.Kind == FeedbackFailed; isResult && reason.Is(err, reason.ActionClosed) {
		s.note(reason.ActionClosed.Because("action %d was over when the hawkBit client said: %s", id, cmp.Or(feedback.text(), "it is closed")))
	}
	if err != nil {
		return err
	}
	if feedback.IsFault {
		action.Fault = feedback.text()
	}
	switch feedback.Kind {
	case FeedbackDownloading:
		if action.Cancel == cancelFetched {
			action.Cancel = cancelInTime
		}
		s.noteWork()
	case FeedbackInstalling:
		s.beginAttempt()
		action.Installing = true
		s.noteWork()
	case FeedbackSucceeded:
		s.beginAttempt()
		s.noteWork()
		s.written()
	case FeedbackFailed, FeedbackDownloadFailed:
		s.failed(feedback)
	case FeedbackCancelled:
		s.takeCancelled()
	case FeedbackNoted, FeedbackRejected:
		s.note(reason.FleetActed.Because("of action %d, the hawkBit client says: %s", id, cmp.Or(feedback.text(), "nothing new")))
	}
	s.tend()
	return nil
}

// TakeCancelFeedback takes the client's word on a cancel.
func (s *StandIn) TakeCancelFeedback(id int64, feedback Feedback) error {
	action, err := s.on(id)
	if err != nil {
		return err
	}
	if !action.isCancelling() {
		return reason.WrongState.Because("action %d is not being cancelled", id)
	}
	switch feedback.Kind {
	case FeedbackSucceeded, FeedbackCancelled:
		s.takeCancelled()
	case FeedbackRejected, FeedbackFailed, FeedbackDownloadFailed:
		// A client that hangs rejects a cancel too, so this is no sign of work.
		s.beginAttempt()
		action.Cancel, action.Installing = cancelRejected, true
		s.note(reason.InstallStarted.Because("the cancel of action %d came too late; the hawkBit client says: %s", id, cmp.Or(feedback.text(), "it goes on")))
	default:
	}
	s.tend()
	return nil
}

// takeCancelled believes the client only if it could still have obeyed. One that has restarted accepts any cancel.
func (s *StandIn) takeCancelled() {
	switch action := s.device.Hawkbit.Action; {
	case !action.isCancelling():
	case !action.Begun:
		s.closeUnbegun()
	case action.Cancel == cancelInTime && !action.Installing:
		s.giveBack("the hawkBit client cancelled action %d before it began to install")
	default:
		s.device.Hawkbit.Action.Cancel = cancelRejected
		s.doubt("the hawkBit client accepted the cancel of action %d, as it does for any that it has forgotten, but it may have installed %s before", action.ID, s.activeTitle())
	}
}

func (s *StandIn) failed(feedback Feedback) {
	d, action := s.device, s.device.Hawkbit.Action
	if !action.Begun && action.isCancelling() {
		s.closeUnbegun() // The server has cut the download short.
		return
	}
	s.beginAttempt()
	said := strings.Join(slices.DeleteFunc([]string{feedback.text(), action.Fault}, func(text string) bool { return text == "" }), " ")
	said = cmp.Or(strings.TrimSuffix(said, "."), "the action has failed")
	if feedback.Kind != FeedbackDownloadFailed || action.Installing && action.Released {
		if action.Installing && action.Fault == "" {
			d.Hawkbit.Unexplained = d.ActiveAttempt().ID
		}
		s.end(protocol.Failed, reason.InstallFailed.Because("the hawkBit client says: %s", said))
		return
	}
	s.end(protocol.Failed, reason.InstallNotStarted.Because("the hawkBit client says: %s", said))
	failures := 0
	for _, attempt := range d.attempts() {
		if attempt.Digest == action.Intent && attempt.State == protocol.Failed {
			failures++
		}
	}
	if a := d.accepted(); a != nil && a.Digest == action.Intent && failures < a.Intent().Policy.Attempts {
		d.Report.Status.Desired.AttemptsLeft = 1
	}
}
