package rollout_test

import (
	"cmp"
	"maps"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/service"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
)

const gatewaySecret = "the-gateway-secret"

// client is a SIMULATED hawkBit client, which does only what a step says.
type client struct {
	service.Controller
	attributes map[string]string
	// action is the last that it has fetched.
	action int64
	// numbers count its actions from 1, since their ids depend on the time.
	numbers map[int64]int
	// defersOffers means that it takes no offer from a poll that asks for attributes.
	defersOffers bool
	isMute       bool
}

// addClient is the step "hawkbit ID [token[=VERSION]] [mute] [ATTRIBUTE=VALUE...]". It has the gateway token unless it has
// its own, which may be adopted with a version. A mute one sends no attributes.
func (w *world) addClient(id string, settings map[string]string) {
	c := &client{Controller: service.Controller{ID: statement.DeviceID(id), From: fleettest.Loopback}, attributes: map[string]string{"version": "1", "compatible": fleettest.Compatible}, numbers: map[int64]int{}}
	_, c.isMute = settings["mute"]
	if version, own := settings["token"]; own {
		c.TargetToken = "secret-of-" + id
		fleettest.Get(w.Devices.Adopt(w.t.Context(), admin, c.ID, fleet.Adoption{Token: c.TargetToken, Attributes: map[string]string{"version": version}}))(w.t)
	} else {
		c.GatewayToken = gatewaySecret
		_, _ = w.Tokens.Create(w.t.Context(), admin, fleet.TokenRequest{Name: "gateway", Role: fleet.Gateway, Secret: gatewaySecret}) // It may exist.
	}
	maps.Copy(c.attributes, settings)
	maps.DeleteFunc(c.attributes, func(key, value string) bool { return key == "token" || value == "" })
	w.clients[id] = c
	w.poll(c)
}

// drive is the step "ID> WHAT, WHAT...".
func (w *world) drive(c *client, words []string) {
	ctx, hawkbit := w.t.Context(), w.Hawkbit
	kinds := map[string]rollout.FeedbackKind{
		"has-downloaded": rollout.FeedbackDownloading, "installs": rollout.FeedbackInstalling, "succeeds": rollout.FeedbackSucceeded,
		"fails": rollout.FeedbackFailed, "fails-to-download": rollout.FeedbackDownloadFailed,
	}
	for _, word := range words {
		switch what, value, _ := strings.Cut(strings.TrimSuffix(word, ","), "="); what {
		case "polls":
			w.poll(c)
		case "polls-only":
			w.accepted(hawkbit.Poll(ctx, c.Controller))
		case "polls-as-swupdate":
			c.defersOffers = true
			w.poll(c)
		case "polls-idly":
			before := w.Load()
			if w.poll(c); w.Load() != before {
				w.t.Errorf("an idle poll took the load from %+v to %+v", before, w.Load())
			}
		case "downloads":
			w.accepted(nil, hawkbit.Release(ctx, c.Controller, c.action))
		case "names-a-fault":
			w.accepted(nil, hawkbit.Feedback(ctx, c.Controller, c.action, rollout.Feedback{Kind: rollout.FeedbackInstalling, Text: "LastError: no space.", IsFault: true}))
		case "accepts-the-cancel":
			w.accepted(nil, hawkbit.CancelFeedback(ctx, c.Controller, c.action, rollout.Feedback{Kind: rollout.FeedbackSucceeded}))
		case "rejects-the-cancel":
			w.accepted(nil, hawkbit.CancelFeedback(ctx, c.Controller, c.action, rollout.Feedback{Kind: rollout.FeedbackRejected}))
		case "boots":
			c.attributes["version"] = value
			w.poll(c)
		case "gets-the-agent":
			w.startAgent(c, value)
		case "is-handed-back":
			w.accepted(w.Devices.Adopt(ctx, admin, c.ID, fleet.Adoption{}))
		default:
			kind, known := kinds[what]
			if !known {
				w.t.Fatalf("a client cannot %q", what)
			}
			w.accepted(nil, hawkbit.Feedback(ctx, c.Controller, c.action, rollout.Feedback{Kind: kind, Text: what}))
		}
	}
}

// poll follows the links in the order of rauc-hawkbit-updater.
func (w *world) poll(c *client) {
	ctx, hawkbit := w.t.Context(), w.Hawkbit
	poll, err := hawkbit.Poll(ctx, c.Controller)
	if w.accepted(poll, err) && poll.WantsAttributes && !c.isMute {
		w.accepted(nil, hawkbit.SetAttributes(ctx, c.Controller, rollout.MergeAttributes, c.attributes))
	}
	if poll.Cancel != 0 && w.accepted(nil, hawkbit.FetchCancel(ctx, c.Controller, poll.Cancel)) {
		w.say("%s is asked to cancel action %d", c.ID, c.numbers[poll.Cancel])
	}
	if poll.Offer == 0 || (c.defersOffers && poll.WantsAttributes) {
		return
	}
	c.numbers[poll.Offer] = cmp.Or(c.numbers[poll.Offer], len(c.numbers)+1)
	if bundle, err := hawkbit.Deployment(ctx, c.Controller, poll.Offer); w.accepted(bundle, err) {
		c.action = poll.Offer
		w.say("%s is offered action %d, bundle %s", c.ID, c.numbers[c.action], w.bundles[bundle.SHA256])
	}
}

// startAgent boots an image whose agent enrols with the client's secret, and has yet to check the system.
func (w *world) startAgent(c *client, version string) {
	p := w.devices[string(c.ID)]
	if p == nil {
		p = w.NewPuppet(c.ID, nil)
		p.Holdable, w.devices[string(c.ID)] = true, p
	}
	p.Status.Observed.Version, p.Status.Observed.Health = version, protocol.HealthChecking
	if w.accepted(nil, p.Enrol(cmp.Or(c.TargetToken, c.GatewayToken))) {
		w.checkIn(p)
	}
}
