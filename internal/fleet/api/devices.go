package api

import (
	"bytes"
	"errors"
	"net/http"
	"reflect"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"pawl/internal/fleet/limit"
	"pawl/internal/fleet/service"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

const (
	// maxReports bounds those that are decoded at once, two batches of them. The rest wait as bytes, which take far less memory.
	maxReports = 512
	// maxIdleBytes is more than any check-in without a report needs.
	maxIdleBytes = 512
)

var errNoCredential = reason.Unauthenticated.Because("the request has no device credential").Then("")

func (r routes) addDevices() {
	r.raw(http.MethodPost, protocol.EnrolPath, "enrol", "Bind the request's credential to its device", forDevices,
		&shape{takes: jsonType, takesType: reflect.TypeFor[protocol.Enrolment]()}, r.enrol)
	r.raw(http.MethodPost, protocol.CheckInPath, "check-in", "Report, and wait for statements; 204 means no news", forDevices,
		&shape{takes: jsonType, takesType: reflect.TypeFor[protocol.CheckIn](), gives: jsonType, givesType: reflect.TypeFor[protocol.Reply]()}, r.checkIn)
	r.raw(http.MethodGet, protocol.BundlePath+"{sha256}", "fetch-bundle", "A bundle's bytes, with Range", forDevices, &shape{gives: bytesType}, r.fetch)
}

func credentialOf(r *http.Request) (protocol.Credential, error) {
	credential, ok := protocol.ParseAuthorization(r.Header.Get("Authorization"))
	if !ok {
		return credential, errNoCredential
	}
	return credential, nil
}

func (h *handler) checkIn(w http.ResponseWriter, r *http.Request) error {
	if !h.admission.enter(brief) {
		h.turnAway(w)
		return nil
	}
	defer h.admission.leave()
	credential, err := credentialOf(r)
	if err != nil {
		return err
	}
	link, err := h.service.Links.Open(r.Context(), credential)
	if err != nil {
		return err
	}
	err = h.answerCheckIn(w, r, link, credential.Device)
	if isUnfit(err) {
		link.NoteRefusal(r.Context(), clientAddress(h.fromClient(r)), err)
	}
	return err
}

// isUnfit reports whether a check-in was refused for what it says, and so will be again.
func isUnfit(err error) bool {
	return err != nil && !errors.Is(err, limit.ErrBrokeOff) && (reason.Is(err, reason.BadRequest) || reason.Is(err, reason.TooLarge))
}

func (h *handler) answerCheckIn(w http.ResponseWriter, r *http.Request, link service.Link, id statement.DeviceID) error {
	body := newBuffer()
	leave, err := limit.Devices.Read(w, r, string(id), limit.CheckIn, body)
	if err != nil {
		return err
	}
	defer leave()
	var in protocol.CheckIn
	isLong := body.Len() > maxIdleBytes
	if !isLong {
		err = decode(body, &in)
	} else if err = h.reports.Acquire(r.Context(), 1); err == nil {
		defer h.reports.Release(1)
		err = onOwnStack(func() error { return decode(body, &in) })
	}
	if err != nil {
		return err
	}
	h.metrics.checkedIn(in.Report != nil)
	// A device for which there is no room to wait still gets its news, which may be a cancel.
	surplus := in.Wait > 0 && !h.admission.mayStayAs(longPoll)
	if surplus || isLong {
		in.Wait = 0
	}
	if in.Wait > 0 && in.Report == nil && h.trusted(clientAddress(r)) {
		began := time.Now()
		wait, isTrial := h.proxyWait.grant(time.Duration(min(in.Wait, int(protocol.MaxWait.Seconds())))*time.Second, began)
		if in.Wait = int(wait.Seconds()); isTrial {
			defer func() { h.proxyWait.endTrial(time.Since(began), r.Context().Err() != nil, time.Now()) }()
		}
	}
	reply, err := link.CheckIn(r.Context(), in)
	if err == nil && in.Wait == 0 && !surplus {
		askForNextPoll(w, link.NextPoll(r.Context()))
	}
	switch {
	case err != nil:
	case reply == nil && surplus:
		h.turnAway(w)
	case reply == nil:
		w.WriteHeader(http.StatusNoContent)
	default:
		h.metrics.deliveries.Add(float64(len(reply.Deliveries)))
		writeJSON(w, reply)
	}
	return err
}

func askForNextPoll(w http.ResponseWriter, pause time.Duration) {
	if pause > 0 {
		w.Header().Set(protocol.NextPollHeader, strconv.Itoa(int(pause.Seconds())))
	}
}

// onOwnStack is for deep work. A connection's goroutine would keep the stack for as long as its device waits.
func onOwnStack(work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return <-done
}

func (h *handler) enrol(w http.ResponseWriter, r *http.Request) error {
	if !h.admission.enter(brief) {
		h.turnAway(w)
		return nil
	}
	defer h.admission.leave()
	credential, err := credentialOf(r)
	if err != nil {
		return err
	}
	application := h.application(r, credential)
	body := newBuffer()
	leave, err := limit.Strangers.Read(w, r, application.From.String(), limit.Enrolment, body)
	if err != nil {
		return err
	}
	defer leave()
	if err := decode(body, &application.Enrolment); err != nil {
		return err
	}
	err = h.service.Links.Enrol(r.Context(), application)
	if err == nil {
		w.WriteHeader(http.StatusOK)
	}
	return err
}

func (h *handler) fetch(w http.ResponseWriter, r *http.Request) error {
	leave, admitted := h.admission.enterWithBundle(classOfFetch(r))
	if !admitted {
		h.turnAway(w)
		return nil
	}
	defer leave()
	pass, err := credentialOf(r)
	if err != nil {
		return err
	}
	sum := digest.SHA256(r.PathValue("sha256"))
	content, err := h.service.Links.Bundle(r.Context(), pass, sum)
	if err != nil {
		return err
	}
	if timed := h.service.Links.TimedPass(r.Context(), pass, sum); timed != "" {
		w.Header().Set(protocol.PassHeader, timed)
	}
	h.serveOrLink(w, r, content, sum)
	return nil
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func newBuffer() *bytes.Buffer {
	body, _ := buffers.Get().(*bytes.Buffer)
	body.Reset()
	return body
}

// decode uses a body up. It ignores fields that it does not know, since a device's Pawl may be newer than the server.
func decode[Message any](body *bytes.Buffer, into *Message) error {
	// A large buffer would stay in use for small bodies, outside any room.
	if body.Len() <= limit.SmallBytes {
		defer buffers.Put(body)
	}
	err := json.Unmarshal(body.Bytes(), into)
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		return reason.BadRequest.Because("the request's body has the wrong kind of value at %q", reason.Clip(string(wrong.JSONPointer), 200))
	} else if err != nil {
		return reason.BadRequest.Because("the request's body is not JSON: %v", err)
	}
	return nil
}
