package store_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/service"
	"pawl/internal/fleet/store"
	"pawl/internal/fleet/store/memstore"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
)

// walk is a seeded series of what devices and operators do, through the service.
type walk struct {
	*fleettest.Fleet
	ctx       context.Context
	random    *rand.Rand
	puppets   []*fleettest.Puppet
	campaigns int
}

var admin = fleettest.Admin

func newWalk(t *testing.T, db store.Store, seed byte) *walk {
	w := &walk{Fleet: fleettest.Synchronous(t, db, seed), ctx: t.Context(), random: rand.New(rand.NewPCG(uint64(seed), 0))}
	for i := range 6 {
		w.puppets = append(w.puppets, w.Puppet(statement.DeviceID(fmt.Sprint("gw-", i)), map[string]string{"site": pick(w, "lyon", "porto")}))
	}
	for _, version := range []string{"1.0", "2.0", "3.0"} {
		info := fleet.BundleInfo{Version: version, SHA256: digest.Of([]byte(version))}
		get(w.Bundles.Register(w.ctx, admin, fleet.RemoteBundle{BundleInfo: info, URL: "https://cdn.example/" + version, Size: 1}))(t)
	}
	get(w.Webhooks.Add(w.ctx, admin, fleet.WebhookRequest{Name: "pager", URL: "http://127.0.0.1:1"}))(t) // Only a server sends.
	return w
}

func pick[Item any](w *walk, among ...Item) Item { return among[w.random.IntN(len(among))] }

// call is one call of the service, with its result as text.
type call func() (string, error)

func spelled[Result any](result Result, err error) (string, error) {
	text, unspellable := store.Encode(result)
	return text, errors.Join(err, unspellable)
}

// next draws a step. It moves the clock and the puppets at once, and leaves the service to the call.
func (w *walk) next() call {
	p := pick(w, w.puppets...)
	switch w.Skip(time.Second); w.random.IntN(10) {
	case 0:
		w.Skip(time.Duration(w.random.IntN(10)) * time.Minute)
		return func() (string, error) { return "", w.Tick(w.ctx) }
	case 1, 2, 3:
		return w.operate(p)
	case 4:
		return w.look(p)
	}
	w.act(p)
	return func() (string, error) {
		err := p.TrySync()
		return spelled(p.Heard, err)
	}
}

func (w *walk) act(p *fleettest.Puppet) {
	switch desired, draw := p.Status.Desired, w.random.IntN(20); {
	case draw == 0:
		p.Doubt("calibrate")
	case draw == 1:
		p.Status.Ledger.Sequence = 0
	case desired != nil && desired.Action == statement.Install:
		p.Reach(pick(w, protocol.Dispatched, protocol.Written, protocol.Confirmed, protocol.Confirmed, protocol.RolledBack), pick(w, "2.0", "3.0"))
	}
}

// recent names one of the last campaigns.
func (w *walk) recent() string { return fmt.Sprint("campaign-", w.campaigns-w.random.IntN(2)) }

func (w *walk) spec() fleet.Spec {
	return fleet.Spec{
		Name: fmt.Sprint("campaign-", w.campaigns+1), Bundle: pick[digest.SHA256](w, "2.0", "3.0"), Selector: pick(w, "all", "site!=lyon", "version<3"), Waves: []int{30, 100},
		MaxFailurePercent: pick(w, 0, 50), SoakSeconds: pick(w, 0, 60), SilenceSeconds: 60, Approval: pick(w, true, false), MaxInFlight: pick(w, 0, 0, 1),
	}
}

func (w *walk) operate(p *fleettest.Puppet) call {
	ctx, name, subset := w.ctx, w.recent(), pick(w, fleet.Subset{}, fleet.Subset{Devices: ids{p.Device}})
	if spec := w.spec(); w.campaigns == 0 || w.random.IntN(6) == 0 {
		w.campaigns++
		return func() (string, error) { return spelled(w.Campaigns.Create(ctx, admin, spec)) }
	}
	site, ruling := pick(w, "lyon", "porto"), fleet.Ruling{Question: rollout.QuestionEffect, Key: "calibrate", Verdict: statement.Done, Reason: "its log"}
	claimant := service.Application{Enrolment: protocol.Enrolment{Token: w.EnrolmentToken}, Credential: protocol.Credential{Device: pick(w, p.Device, "new"), Secret: name}}
	return pick[call](w,
		func() (string, error) { return spelled(w.Campaigns.Cancel(ctx, admin, name, subset)) },
		func() (string, error) { return spelled(w.Campaigns.Recall(ctx, admin, name, fleet.RecallRequest{})) },
		func() (string, error) { return spelled(w.Campaigns.Advance(ctx, admin, name, fleet.AdvanceRequest{})) },
		func() (string, error) { return spelled(w.Campaigns.Resume(ctx, admin, name, fleet.ResumeRequest{})) },
		func() (string, error) { return spelled(w.Campaigns.Pause(ctx, admin, name, fleet.Seen{})) },
		func() (string, error) {
			return spelled(w.Bundles.Recall(ctx, admin, "3.0", fleet.BundleRecallRequest{Reason: "it crashes"}))
		},
		func() (string, error) { return spelled(w.Bundles.Reinstate(ctx, admin, "3.0")) },
		func() (string, error) { return spelled(w.Devices.Statements(ctx, admin, p.Device)) },
		func() (string, error) { return spelled(w.Campaigns.Approve(ctx, admin, name, subset)) },
		func() (string, error) { return spelled(w.Campaigns.Retry(ctx, admin, name, subset)) },
		func() (string, error) { return spelled(w.Queue.Resolve(ctx, admin, p.Device, ruling)) },
		func() (string, error) {
			return spelled(w.Queue.Reconcile(ctx, admin, p.Device, fleet.ReconcileRequest{}))
		},
		func() (string, error) { return spelled(w.Queue.AdmitUncontested(ctx, admin, fleet.AllRequest{})) },
		func() (string, error) {
			return spelled(w.Devices.Import(ctx, admin, strings.NewReader("id,site\nlisted,lyon\n"+string(p.Device)+","+site)))
		},
		func() (string, error) { return spelled(w.Authority.DraftHandover(ctx, admin, fleet.DraftRequest{})) },
		func() (string, error) { return "", w.Links.Enrol(ctx, claimant) },
		func() (string, error) {
			return spelled(w.Devices.Change(ctx, admin, fleet.DeviceChange{Devices: ids{p.Device}, Retired: new(site == "lyon")}))
		},
	)
}

func (w *walk) look(p *fleettest.Puppet) call { return pick(w, w.views(p, w.recent(), w.spec())...) }

func (w *walk) views(p *fleettest.Puppet, name string, spec fleet.Spec) []call {
	ctx, few := w.ctx, fleet.Paging{Limit: 2}
	return []call{
		func() (string, error) { return spelled(w.Overview(ctx, admin)) },
		func() (string, error) { return spelled(w.Audit(ctx, admin, fleet.AuditQuery{})) },
		func() (string, error) { return spelled(w.Authority.Review(ctx, admin)) },
		func() (string, error) { return spelled(w.Campaigns.List(ctx, admin, fleet.CampaignQuery{})) },
		func() (string, error) { return spelled(w.Campaigns.Members(ctx, admin, name, fleet.MemberQuery{})) },
		func() (string, error) { return spelled(w.Campaigns.Preview(ctx, admin, spec)) },
		func() (string, error) { return spelled(w.Devices.List(ctx, admin, fleet.DeviceQuery{})) },
		func() (string, error) {
			return spelled(w.Devices.List(ctx, admin, fleet.DeviceQuery{Sort: fleet.NewestContact, NotSeenFor: "5s", Selector: spec.Selector, Paging: few}))
		},
		func() (string, error) {
			return spelled(w.Devices.List(ctx, admin, fleet.DeviceQuery{Need: "effect:calibrate", Paging: few}))
		},
		func() (string, error) { return spelled(w.Campaigns.Get(ctx, admin, name)) },
		func() (string, error) {
			return spelled(w.History.List(ctx, admin, fleet.HistoryQuery{Selector: spec.Selector, Since: "1h"}))
		},
		func() (string, error) { return spelled(w.History.Periods(ctx, admin, fleet.PeriodQuery{On: "10m"})) },
		func() (string, error) {
			return spelled(w.Audit(ctx, admin, fleet.AuditQuery{Device: p.Device, Actor: "Admin"}))
		},
		func() (string, error) { return spelled(w.Webhooks.List(ctx, admin)) },
		func() (string, error) { return spelled(w.Devices.Get(ctx, admin, p.Device)) },
		func() (string, error) { return spelled(w.Devices.Timeline(ctx, admin, p.Device, fleet.Paging{})) },
		func() (string, error) { return spelled(w.Queue.List(ctx, admin, fleet.QueueQuery{})) },
		func() (string, error) { return spelled(w.Tokens.List(ctx, admin)) },
		func() (string, error) { return spelled(w.Tokens.Authenticate(ctx, w.AdminToken, fleettest.Loopback)) },
	}
}

const walkLength = 300

// story is every answer of a walk, and all views at its end.
func story(t *testing.T, db store.Store, seed byte) (answers []string) {
	w := newWalk(t, db, seed)
	note := func(step call) {
		text, err := step()
		if err != nil && fleet.StatusOf(reason.Of(err).Code) >= http.StatusInternalServerError {
			t.Fatalf("step %d: %v", len(answers), err)
		}
		answers = append(answers, fmt.Sprint(text, err))
	}
	for range walkLength {
		note(w.next())
	}
	for _, p := range w.puppets {
		for _, view := range w.views(p, w.recent(), w.spec()) {
			note(view)
		}
	}
	return answers
}

// The simulation runs on the store in memory. This is why its runs say something of the others.
func TestTheServiceAnswersTheSameOnEveryStore(t *testing.T) {
	for seed := range byte(3) {
		for _, kind := range []string{"sqlite", "postgres"} {
			t.Run(fmt.Sprint(kind, "/", seed), func(t *testing.T) {
				t.Parallel()
				want := story(t, open(t, "memory"), seed)
				for step, got := range story(t, open(t, kind), seed) {
					same(t, fmt.Sprint("step ", step), got, want[step])
				}
			})
		}
	}
}

// Each step is made to fail at its first call of the store, then at its second, and so on until it gets through.
func TestTheServiceStopsAtAFailedCall(t *testing.T) {
	t.Parallel()
	db := new(memstore.Store)
	w, failures := newWalk(t, db, 1), 0
	commits := func() (serial int64) {
		fail := db.Fail
		db.Fail = nil
		database{db, t}.read(func(tx store.Tx) { serial = get(tx.Head())(t).Serial })
		db.Fail = fail
		return serial
	}
	for step := range walkLength {
		next := w.next()
		for failAt, calls := 1, 1; calls >= failAt-1; failAt++ {
			calls, db.Fail = 0, func() error {
				if calls++; calls == failAt {
					return errChanged
				}
				return nil
			}
			before := commits()
			_, err := next()
			if err == nil && commits() > before {
				break // A stop that is committed stands, even if the count after it fails.
			}
			if calls >= failAt {
				failures++
				same(t, fmt.Sprint("the error of step ", step), fleettest.Refusal(0, err), reason.BadDatabase)
				same(t, fmt.Sprint("calls after the failure in step ", step), calls-failAt, 0)
			}
		}
	}
	if failures < 3*walkLength {
		t.Errorf("only %d calls failed", failures)
	}
}
