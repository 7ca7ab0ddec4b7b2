package release_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"pawl/test/rig/rigtest"
	"pawl/test/script"
)

// bench is what one scenario has set up.
type bench struct {
	t      testing.TB
	ts     *testscript.TestScript
	builds map[string]programs
	device device
	server *server
}

type benchKey struct{}

// step is a command of a scenario, and the least number of arguments that it takes.
type step struct {
	least int
	do    func(*bench, []string)
}

// playScenarios begins each scenario with the release's programs, and lets it change
// only to one of builds. Besides the commands of package script and more, it has:
//
//	use BUILD PROGRAM          from now on run this build's program, in hooks too
//	board                      boot a board with real RAUC, and provision it
//	bundle VERSION [PLAN]      make VERSION.raucb, with the file PLAN as its effects
//	agent start|stop|kill      a started agent also starts with every boot
//	reboot [-asked] [-hangs]   -asked waits for reboot_command; with -hangs the primary slot never boots
//	power-cut, empty-status-file
//	hold|reached|release|fail POINT    stop an install at a rig.Point
//	by-hand BUNDLE             run rauc install
//	installs N                 check how many installs RAUC has begun, by its own log
//	runs CONTENT               check what the booted slot holds
func playScenarios(t *testing.T, pattern string, builds map[string]programs, more map[string]step) {
	files, err := filepath.Glob(pattern)
	if len(files) == 0 {
		t.Fatalf("no scenario matches %s (%v)", pattern, err)
	}
	commands := script.Commands{}
	for _, steps := range []map[string]step{{"use": {2, (*bench).use}}, boardSteps, more} {
		for name, step := range steps {
			commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
				script.Expect(ts, negated, args, step.least)
				b, _ := ts.Value(benchKey{}).(*bench)
				b.ts = ts
				step.do(b, args)
			}
		}
	}
	script.Run(t, testscript.Params{Files: files, Cmds: commands, Setup: func(env *testscript.Env) error {
		scenario, _ := env.T().(testing.TB) // That is what testscript.Run passes.
		env.Values[benchKey{}] = &bench{t: scenario, builds: builds}
		bin := filepath.Join(env.WorkDir, "bin")
		env.Setenv("PATH", bin+":"+os.Getenv("PATH"))
		rigtest.Must(scenario, os.Mkdir(bin, 0o755))
		rigtest.Must(scenario, os.Symlink(builds["release"].pawl(), programs(bin).pawl()))
		return os.Symlink(builds["release"].fleet(), programs(bin).fleet())
	}})
}

func (b *bench) use(args []string) {
	build, known := b.builds[args[0]]
	script.Assert(b.ts, false, known, "this scenario cannot use the build %q", args[0])
	link := b.ts.MkAbs("bin/" + args[1])
	b.ts.Check(os.Remove(link))
	b.ts.Check(os.Symlink(filepath.Join(string(build), args[1]), link))
}
