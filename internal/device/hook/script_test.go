package hook_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"pawl/internal/device/campaign"
	"pawl/internal/device/effect"
	"pawl/internal/device/hook"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/hook/runner"
	"pawl/internal/device/hook/trial"
	"pawl/internal/device/state"
	"pawl/internal/platform/durable"
	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// TestScripts plays the scenarios in testdata on a simulated device, whose
// targets keep the promises of the first plan that names them. The commands are:
//
//	hook POINT exits CODE [PLAN]     call the hook, with effects.toml or PLAN
//	reconcile [PLAN]                 ask about the effects in doubt
//	fault FAULT...                   what befalls the next dispatches; see trial.Fault
//	answer PURPOSE OUTCOME...        what the next calls hear, without reaching the target
//	acts EFFECT N                    how often the target has really acted
//	calls [PURPOSE...]               the calls since the last check, in order
//	state EFFECT STATE|owed|none     what the ledger says
//	resolve EFFECT VERDICT           an operator's verdict
//	elapse DURATION
//	reboot [untrusted]               with a clock that nothing vouches for
//	orphan EFFECT | orphan ends      a command that holds the effect's key
//	after PURPOSE EVENT              an event during the next such call; see happen
//	event EVENT                      the same, now
//	campaign STATE [TRANSITION]      the agent has an attempt in this state
//	lose FILE... | spoil FILE...     what happens to the state's files
//	recover [RELEASE...]             make a ledger whose past is unknown
//	logged CODE
func TestScripts(t *testing.T) {
	commands := map[string]func(*scenario, []string){
		"hook": (*scenario).hook, "reconcile": (*scenario).reconcile, "fault": (*scenario).fault, "answer": (*scenario).answer,
		"acts": (*scenario).acts, "calls": (*scenario).checkCalls, "state": (*scenario).state, "resolve": (*scenario).resolve,
		"elapse": (*scenario).elapse, "reboot": (*scenario).reboot, "orphan": (*scenario).orphan, "after": (*scenario).after,
		"event": (*scenario).happen, "campaign": (*scenario).campaign, "lose": (*scenario).lose, "spoil": (*scenario).spoil,
		"recover": (*scenario).recover, "logged": (*scenario).logged,
	}
	params := testscript.Params{Dir: "testdata", Cmds: map[string]func(*testscript.TestScript, bool, []string){}}
	params.Setup = func(env *testscript.Env) error {
		device, err := trial.NewDevice(t.Context())
		env.Values["scenario"] = &scenario{Device: device, ctx: t.Context(), answers: map[runner.Purpose][]string{}, events: map[runner.Purpose][]string{}}
		for name, value := range raucVariables {
			env.Setenv(name, value)
		}
		return err
	}
	for name, command := range commands {
		params.Cmds[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			s := ts.Value("scenario").(*scenario)
			s.ts = ts
			s.assert(!negated, "%s cannot be negated", name)
			command(s, args)
		}
	}
	testscript.Run(t, params)
}

var raucVariables = map[string]string{
	bundle.SystemCompatible: "board", bundle.Compatible: "board", bundle.SystemVariant: "",
	bundle.SlotName: "rootfs.1", bundle.SlotClass: "rootfs", bundle.ImageDigest: string(digest.Of([]byte("image"))),
}

func raucEnv() (env bundle.Env) {
	for name, value := range raucVariables {
		env = env.With(name, value)
	}
	return env
}

type scenario struct {
	*trial.Device
	ts  *testscript.TestScript
	ctx context.Context

	answers, events map[runner.Purpose][]string
	calls           []string
	held            durable.Lock
	installerGone   bool
	stop            context.CancelFunc
}

func (s *scenario) assert(holds bool, format string, args ...any) {
	if !holds {
		s.ts.Fatalf(format, args...)
	}
}

// Call implements hook.Targets.
func (s *scenario) Call(ctx context.Context, call runner.Call) effect.Answer {
	s.calls = append(s.calls, string(call.Purpose))
	if event := s.events[call.Purpose]; event != nil {
		delete(s.events, call.Purpose)
		defer s.happen(event)
	}
	if queued := s.answers[call.Purpose]; len(queued) > 0 {
		s.answers[call.Purpose] = queued[1:]
		if queued[0] != "truly" {
			return effect.Answer{Outcome: effect.Outcome(queued[0]), Detail: "as scripted"}
		}
	}
	return s.Device.Call(ctx, call)
}

func (s *scenario) readPlan(name string) *plan.Plan {
	// A plan may quote what only the running scenario knows.
	content := os.Expand(s.ts.ReadFile(name), func(variable string) string {
		if variable == "LEDGER" || variable == "KEY" {
			return s.ts.Getenv(variable)
		}
		return "${" + variable + "}"
	})
	path := s.ts.MkAbs("expanded-" + name)
	s.ts.Check(os.WriteFile(path, []byte(content), 0o644))
	p, err := plan.AtPath(path).Read()
	s.ts.Check(err)
	for _, e := range p.Effects {
		s.AddTarget(e)
	}
	return p
}

func (s *scenario) runner() hook.Runner {
	hooks := hook.Runner{Store: s.Store(), Clock: s, Targets: s, Device: trial.DeviceID, InstallerPresent: func() bool { return !s.installerGone }}
	for name := range raucVariables {
		hooks.Env = hooks.Env.With(name, s.ts.Getenv(name))
	}
	return hooks
}

func (s *scenario) hook(args []string) {
	s.assert(len(args) >= 3 && args[1] == "exits", "usage: hook POINT exits CODE [PLAN]")
	p, point := s.readPlan(append(args, plan.FileName)[3]), plan.Point(args[0])
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	s.stop, s.installerGone = stop, false
	var (
		report hook.Report
		err    error
	)
	if point.IsStage() {
		report, err = s.runner().RunStage(ctx, p, hook.Stage{Point: point, Attempt: statement.AttemptID(s.ts.Getenv("ATTEMPT"))})
	} else {
		report, err = s.runner().RunHook(ctx, p, point)
	}
	s.print(report.Effects)
	exit := reason.ExitOK
	if err != nil {
		why := reason.Of(err)
		exit = why.Code.Exit()
		fmt.Fprintf(s.ts.Stderr(), "%s (next: %s)\n", why.Text, why.Next)
	}
	s.assert(fmt.Sprint(exit) == args[2], "the hook exits %d: %v", exit, err)
}

func (s *scenario) reconcile(args []string) {
	var plans []*plan.Plan
	for _, name := range args {
		plans = append(plans, s.readPlan(name))
	}
	results, err := s.runner().QueryDoubts(s.ctx, plans...)
	s.ts.Check(err)
	s.print(results)
}

func (s *scenario) print(results []hook.Result) {
	out := s.ts.Stdout()
	for _, result := range results {
		if result.Why == nil {
			fmt.Fprintf(out, "%s: %s, receipt %q\n", result.Name, result.State, result.Receipt)
		} else {
			fmt.Fprintf(out, "%s: %s\n", result.Name, result.Why.Text)
		}
	}
}

func (s *scenario) fault(args []string) {
	s.Faults = nil
	for _, name := range args {
		s.Faults = append(s.Faults, trial.Fault(name))
	}
}

func (s *scenario) answer(args []string) { s.answers[runner.Purpose(args[0])] = args[1:] }
func (s *scenario) after(args []string)  { s.events[runner.Purpose(args[0])] = args[1:] }

func (s *scenario) happen(event []string) {
	switch event[0] {
	case "rauc-dies":
		s.installerGone = true
	case "signal":
		s.stop()
	case "elapse":
		s.elapse(event[1:])
	case "supersede":
		s.order(func(record *campaign.Record) { record.Desired.Generation++ })
	default:
		s.ts.Fatalf("unknown event %s", event[0])
	}
}

func (s *scenario) acts(args []string) {
	s.assert(strconv.Itoa(s.Acts(args[0])) == args[1], "the target has acted %d times", s.Acts(args[0]))
}

func (s *scenario) checkCalls(args []string) {
	s.assert(slices.Equal(s.calls, args), "the calls were: %s", strings.Join(s.calls, " "))
	s.calls = nil
}

// record returns an effect's latest record, and sets $LEDGER and $KEY for it.
func (s *scenario) record(name string) (record effect.Record) {
	ledger, err := s.Store().Ledger(s.ctx)
	s.ts.Check(err)
	records, err := ledger.Named(name)
	s.ts.Check(err)
	if len(records) > 0 {
		record = records[len(records)-1]
	}
	s.ts.Setenv("LEDGER", ledger.Header().ID)
	s.ts.Setenv("KEY", string(record.Key))
	return record
}

func (s *scenario) state(args []string) {
	record := s.record(args[0])
	matches := string(record.State) == args[1] || args[1] == "owed" && record.Owed() || args[1] == "none" && record.Key == ""
	s.assert(matches, "the record is %q: %v", record.State, record.Why)
}

func (s *scenario) resolve(args []string) {
	record := s.record(args[0])
	entry, err := s.Store().ResolveEffect(s.ctx, effect.Resolution{
		Ledger: s.ts.Getenv("LEDGER"), Key: record.Key, Dispatch: record.Dispatch, Verdict: effect.Verdict(args[1]), By: "operator", Reason: "looked",
	})
	s.ts.Check(err)
	fmt.Fprintln(s.ts.Stdout(), entry.Decision)
}

func (s *scenario) elapse(args []string) {
	span, err := time.ParseDuration(args[0])
	s.ts.Check(errors.Join(err, s.Sleep(s.ctx, span)))
}

func (s *scenario) reboot(args []string) {
	s.Reboot()
	s.Time.Trusted = !slices.Contains(args, "untrusted")
}

func (s *scenario) orphan(args []string) {
	if args[0] == "ends" {
		s.held.Release()
		return
	}
	var err error
	s.held, err = s.Store().LockKey(s.ctx, s.record(args[0]).Key, 0)
	s.ts.Check(err)
}

func (s *scenario) order(change func(*campaign.Record)) {
	s.ts.Check(s.Store().WithCampaign(s.ctx, func(o *state.CampaignTx) error {
		change(o.Record)
		return o.Commit()
	}))
}

// campaign makes a new generation the desired one, with an attempt of the
// scenario's manifest.
func (s *scenario) campaign(args []string) {
	manifest, err := bundle.ReadManifest(os.DirFS(s.ts.MkAbs(".")))
	s.ts.Check(err)
	s.order(func(record *campaign.Record) {
		intent := campaign.IntentID{Generation: record.Mark() + 1}
		attempt := campaign.Attempt{
			ID: statement.AttemptID(fmt.Sprint("attempt-", intent.Generation)), IntentID: intent, State: protocol.AttemptState(args[0]),
			Started: s.Time, Manifest: &manifest.Summary, Transition: append(args, "")[1],
		}
		record.Nonce, record.Desired, record.Attempts = "", &campaign.Desired{IntentID: intent}, []campaign.Attempt{attempt}
		if attempt.State == protocol.Confirmed {
			const booted slot.Name = "rootfs.1"
			record.Attempts[0].Target, record.Attempts[0].Manifest = booted, nil
			record.Observed.Boot = campaign.Boot{Slot: booted, Since: s.Time, Health: protocol.HealthPassed}
			record.Observed.ConfirmedSlots = []campaign.ConfirmedSlot{{Slot: booted, Attempt: attempt.ID}}
		}
		s.ts.Setenv("ATTEMPT", string(attempt.ID))
	})
}

func (s *scenario) lose(names []string) {
	for _, name := range names {
		s.ts.Check(s.Disk.Rename("/state/"+name, "/lost"))
	}
}

func (s *scenario) spoil(names []string) {
	for _, name := range names {
		file, err := s.Disk.Open("/state/" + name)
		s.ts.Check(err)
		_, err = file.WriteAt([]byte("?"), int64(durable.OverheadBytes))
		s.ts.Check(err)
	}
}

func (s *scenario) recover(releases []string) {
	s.ts.Check(s.Store().CreateLedger(s.ctx, trial.DeviceID, &effect.UnknownPast{Before: s.Time, Releases: releases}))
}

func (s *scenario) logged(args []string) {
	log, err := s.Store().ReadLog(s.ctx)
	s.ts.Check(err)
	var codes []string
	for _, entry := range log.Entries {
		codes = append(codes, string(entry.Code))
	}
	s.assert(slices.Contains(codes, args[0]), "the log has %v", codes)
}
