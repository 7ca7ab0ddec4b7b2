// Package fleet_test plays scenarios between real servers and boards that run the
// shipped agent, once on SQLite and once on PostgreSQL. A board's RAUC is SIMULATED
// unless the scenario says real-rauc. Beside the commands of package script:
//
//	serve [FLAG...]              start a replica on the directory fleet; the first founds it
//	crash                        kill the oldest replica
//	stall DURATION               stop the oldest replica with SIGSTOP for so long
//	database save|put-back|new   copy the database, go back to that copy, or take an empty one
//	real-rauc                    give the boards and releases that follow real RAUC; make test-rauc runs such scenarios
//	release VERSION [PLAN]       build VERSION.raucb, with the file PLAN as its effects, and upload it
//	board ID [FLAG...]           switch a new board on, and wait for it to enrol
//	                             -sick VERSION, -config LINE, -manual (it reboots only when told), -shelf (it stays off),
//	                             -installed VERSION (by hand, before the agent first starts)
//	by-hand ID VERSION           install a release with RAUC, behind the agent's back
//	power ID on|off|hang         boot a board or cut its power; with hang it falls back
//	link ID up|down|deaf         down gives its requests 503; deaf delivers them, and loses the answers
//	on ID ARG...                 run pawl on a board
//	fails ID ARG...              the same, but it must fail; its error goes to stdout too
//	edit ID OLD NEW              replace a text in a board's config, as a release would
//	device ID PATH VALUE         wait until pawl status on the board says so
//	await-stage ID               wait until the running slot's confirmed stage is on record as done
//	runs VERSION ID...           wait until the booted slots really hold a version
//	installs COUNT ID...         check how many installs the boards' RAUC began, in all
//	downloads COUNT ID           check how often a board has asked for a bundle
//	timelines ID...              wait until the fleet has each entry of the boards' logs, once
package fleet_test

import (
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
	"pawl/test/script"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // Simulated boards have their agents in this process.
	fleettest.Main(m)
}

type siteKey struct{}

func TestOnSQLite(t *testing.T) { play(t, false) }

func TestOnPostgreSQL(t *testing.T) {
	fleettest.RequirePostgres(t)
	play(t, true)
}

func play(t *testing.T, postgres bool) {
	on := func(do func(*site, []string)) func(*testscript.TestScript, bool, []string) {
		return func(ts *testscript.TestScript, negated bool, args []string) {
			script.Expect(ts, negated, args, 0)
			s, _ := ts.Value(siteKey{}).(*site)
			s.ts = ts
			do(s, args)
		}
	}
	params := testscript.Params{
		Setup: func(env *testscript.Env) error {
			s, err := newSite(env, postgres)
			env.Values[siteKey{}] = s
			return err
		},
		Cmds: script.Commands{
			"serve": on((*site).serve), "crash": on((*site).crash), "database": on((*site).changeDatabase), "real-rauc": on((*site).useRealRAUC),
			"release": on((*site).release), "board": on((*site).addBoard), "power": on((*site).power), "link": on((*site).setLink),
			"on": on((*site).runOn), "device": on((*site).awaitStatus), "runs": on((*site).awaitVersion), "installs": on((*site).checkInstalls),
			"timelines": on((*site).compareTimelines), "await-stage": on((*site).awaitStage), "fails": on((*site).failOn), "edit": on((*site).editConfig),
			"downloads": on((*site).checkDownloads), "stall": on((*site).stall), "by-hand": on((*site).installByHand),
		},
	}
	if postgres {
		params.Files = fleettest.Get(filepath.Glob("testdata/postgres/*.txtar"))(t)
	}
	script.Run(t, params)
}

func (s *site) useRealRAUC([]string) {
	t, _ := s.env.T().(testing.TB) // That is what testscript.Run passes.
	rigtest.Require(t)
	s.lab.Real = true
}
