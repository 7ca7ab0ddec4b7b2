//go:build model

package model_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"

	"pawl/internal/device/agent/uplink"
	"pawl/internal/device/config"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// This file runs the two halves of the shipped uplink apart, so that the model can put steps between them.

// request is a check-in on its way.
type request struct {
	protocol.CheckIn
	credential protocol.Credential
}

// oneReply is a network that gives one reply, and keeps the request after it.
type oneReply struct {
	reply *protocol.Reply
	last  request
}

func (o *oneReply) RoundTrip(r *http.Request) (*http.Response, error) {
	if o.reply == nil {
		o.last.credential, _ = protocol.ParseAuthorization(r.Header.Get("Authorization"))
		return nil, errors.Join(errors.New("the model has the next step"), json.UnmarshalRead(r.Body, &o.last.CheckIn))
	}
	body, err := json.Marshal(o.reply)
	o.reply = nil
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, err
}

// take has a new uplink act on a reply. It returns the request that follows.
func (d *realDevice) take(reply protocol.Reply) request {
	network := &oneReply{reply: &reply}
	link := fleettest.Get(uplink.New(uplink.Options{
		Config: config.Fleet{URL: "https://127.0.0.1"}, StateDir: stateDir, Device: d, FS: d.files, Clock: d, Random: d.random, Transport: network,
	}))(d.t)
	_, _ = link.CheckIn(d.t.Context()) // The network ends it with an error.
	return network.last
}

// report returns a check-in with the whole log, which the fleet can answer at once.
func (d *realDevice) report() request {
	// The model takes each report for newer than the last, which a new entry in the log makes true.
	d.reports++
	rigtest.Must(d.t, d.Store.Log(d.t.Context(), reason.NotApplicable.Because("report %d", d.reports).Entry(reason.Noted)))
	r := d.take(protocol.Reply{Resend: true})
	if r.Report == nil {
		d.t.Fatal("the uplink has made no report")
	}
	return r
}
