package api

import (
	"context"
	"net/http"

	"pawl/internal/fleet"
	"pawl/internal/fleet/limit"
	"pawl/internal/wire/statement"
)

// The parts of requests. They are exported because huma reads only such fields.
type (
	// OfDevice is a path that names a device.
	OfDevice struct {
		ID statement.DeviceID `path:"id"`
	}
	// Named is a path that names a campaign, a bundle, a token, a webhook or an assumption.
	Named struct {
		Name string `path:"name"`
	}

	nothing            struct{}
	with[Body any]     struct{ Body Body }
	optional[Body any] struct{ Body *Body }
)

// orZero stands in for a body that was left out.
func orZero[Body any](body *Body) (value Body) {
	if body != nil {
		value = *body
	}
	return value
}

// The adapters that follow fit a method of the service to the parts of a request.

func bare[Out any](do func(context.Context, fleet.Operator) (Out, error)) func(context.Context, fleet.Operator, *nothing) (Out, error) {
	return func(ctx context.Context, by fleet.Operator, _ *nothing) (Out, error) { return do(ctx, by) }
}

func queried[Query, Out any](do func(context.Context, fleet.Operator, Query) (Out, error)) func(context.Context, fleet.Operator, *Query) (Out, error) {
	return func(ctx context.Context, by fleet.Operator, query *Query) (Out, error) { return do(ctx, by, *query) }
}

func posted[Body, Out any](do func(context.Context, fleet.Operator, Body) (Out, error)) func(context.Context, fleet.Operator, *with[Body]) (Out, error) {
	return func(ctx context.Context, by fleet.Operator, in *with[Body]) (Out, error) { return do(ctx, by, in.Body) }
}

func optionally[Body, Out any](do func(context.Context, fleet.Operator, Body) (Out, error)) func(context.Context, fleet.Operator, *optional[Body]) (Out, error) {
	return func(ctx context.Context, by fleet.Operator, in *optional[Body]) (Out, error) {
		return do(ctx, by, orZero(in.Body))
	}
}

func named[Out any](do func(context.Context, fleet.Operator, string) (Out, error)) func(context.Context, fleet.Operator, *Named) (Out, error) {
	return func(ctx context.Context, by fleet.Operator, in *Named) (Out, error) { return do(ctx, by, in.Name) }
}

func ofDevice[Out any](do func(context.Context, fleet.Operator, statement.DeviceID) (Out, error)) func(context.Context, fleet.Operator, *OfDevice) (Out, error) {
	return func(ctx context.Context, by fleet.Operator, in *OfDevice) (Out, error) { return do(ctx, by, in.ID) }
}

func onDevice[Body any](r routes, route, id, summary string, do func(context.Context, fleet.Operator, statement.DeviceID, Body) (fleet.DeviceDetail, error)) {
	operation(r, route, id, summary, func(ctx context.Context, by fleet.Operator, in *struct {
		OfDevice
		Body *Body
	}) (fleet.DeviceDetail, error) {
		return do(ctx, by, in.ID, orZero(in.Body))
	})
}

func onNamed[Body, Out any](r routes, route, id, summary string, do func(context.Context, fleet.Operator, string, Body) (Out, error)) {
	operation(r, route, id, summary, func(ctx context.Context, by fleet.Operator, in *struct {
		Named
		Body *Body
	}) (Out, error) {
		return do(ctx, by, in.Name, orZero(in.Body))
	})
}

func (r routes) addOperations() {
	s := r.service
	operation(r, "GET me", "me", "The operator of this token", func(_ context.Context, by fleet.Operator, _ *nothing) (fleet.Operator, error) { return by, nil })
	operation(r, "GET overview", "overview", "The fleet at a glance", bare(s.Overview))
	operation(r, "GET audit", "list-audit", "Changes, newest first", queried(s.Audit))
	operation(r, "GET history", "list-history", "Attempts and installs by hand, newest first", queried(s.History.List))
	operation(r, "GET periods", "list-periods", "What devices ran on a date or at a time", queried(s.History.Periods))

	operation(r, "GET webhooks", "list-webhooks", "Webhooks, without their secrets", bare(s.Webhooks.List))
	operation(r, "POST webhooks", "add-webhook", "Have needs and campaigns' changes sent to an address", posted(s.Webhooks.Add))
	operation(r, "POST webhooks/{name}/test", "test-webhook", "Send one event now", named(s.Webhooks.Test))
	operation(r, "POST webhooks/{name}/remove", "remove-webhook", "Remove a webhook, with the events that wait for it", named(s.Webhooks.Remove))

	operation(r, "GET queue", "list-queue", "What waits for an operator", queried(s.Queue.List))
	operation(r, "POST queue/admit-uncontested", "admit-uncontested", "Admit each claim that is alone on an id without a credential", optionally(s.Queue.AdmitUncontested))
	operation(r, "POST queue/release", "release-all", "Release every device that waits for that since an upgrade or a restore", optionally(s.Queue.ReleaseAll))

	operation(r, "GET assumptions", "list-assumptions", "The standing assumptions, oldest first", bare(s.Effects.Assumptions))
	operationWithin(limit.Lists, limit.Assumption, r, "POST assumptions", "assume", "Say whether an effect ran before the devices' ledgers began", posted(s.Effects.Assume))
	operation(r, "POST assumptions/{name}/withdraw", "withdraw-assumption", "End an assumption, by its number", named(s.Effects.Withdraw))

	operation(r, "GET review", "review", "What devices hold, compared with the database", bare(s.Authority.Review))
	operation(r, "POST handover/draft", "draft-handover", "Make the next epoch and its signing key", optionally(s.Authority.DraftHandover))
	operation(r, "POST handover", "complete-handover", "Move to the draft's epoch, with the root key's statements", posted(s.Authority.CompleteHandover))

	operation(r, "GET tokens", "list-tokens", "Tokens, without their secrets", bare(s.Tokens.List))
	operation(r, "POST tokens", "create-token", "Make a token", posted(s.Tokens.Create))
	operation(r, "POST tokens/{name}/keep", "keep-token", "Let a token from before a restore work again", named(s.Tokens.Keep))
	operation(r, "POST tokens/{name}/revoke", "revoke-token", "Revoke a token and end its sessions", named(s.Tokens.Revoke))

	r.stream(http.MethodGet, "trust", "get-trust", "The trust file for new devices", shape{gives: jsonType}, r.trust)

	r.addBundleOperations()
	r.addDeviceOperations()
	r.addImportOperations()
	r.addStickOperations()
	r.addTimelineOperations()
	r.addCampaignOperations()
	r.addSecondPersonOperations()
	r.addSheets()
}

func (r routes) addDeviceOperations() {
	s := r.service
	operation(r, "GET devices", "list-devices", "Devices, with how many match", queried(s.Devices.List))
	operation(r, "POST device-changes", "change-devices", "Label, retire or bring back many devices", posted(s.Devices.Change))
	operation(r, "GET devices/{id}", "get-device", "A device, and why it has not updated", ofDevice(s.Devices.Get))
	onDevice(r, "POST devices/{id}/revoke", "revoke-device", "Revoke a device's credential", s.Devices.Revoke)
	onDevice(r, "POST devices/{id}/adopt", "adopt-device", "Take over a device from hawkBit, with its target token and attributes", s.Devices.Adopt)
	onDevice(r, "PATCH devices/{id}/labels", "label-device", "Set and remove labels", s.Devices.Label)
	onDevice(r, "POST devices/{id}/resolve", "resolve", "Give a verdict on an effect or an attempt", s.Queue.Resolve)
	operation(r, "GET devices/{id}/effects", "list-finished-effects", "The finished effects that a device can do again", ofDevice(s.Effects.Finished))
	onDevice(r, "POST devices/{id}/redo", "redo", "Have a device do a finished effect again", s.Effects.Redo)
	onDevice(r, "POST devices/{id}/reconcile", "reconcile", "Let a device that lost state go on", s.Queue.Reconcile)
	onDevice(r, "POST devices/{id}/release", "release-device", "Let a device move that waits for that since an upgrade or a restore", s.Queue.Release)
	onDevice(r, "POST devices/{id}/admit", "admit-claim", "Admit a new credential for a device", s.Queue.Admit)
	onDevice(r, "POST devices/{id}/dismiss", "dismiss-claim", "Forget a claim on a device", s.Queue.Dismiss)
}
