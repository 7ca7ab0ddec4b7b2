package campaigns_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"

	"pawl/internal/wire/digest"
	"pawl/test/rig"
	"pawl/test/script"
)

// bundleShelf builds each distinct bundle once for all scenarios.
type bundleShelf struct {
	dir, pawl string
	mu        sync.Mutex
}

func (s *bundleShelf) bundleFlags(ts *testscript.TestScript, args []string) rig.Bundle {
	bundle := rig.Bundle{Version: args[0]}
	flags := flag.NewFlagSet("bundle", flag.ContinueOnError)
	flags.StringVar(&bundle.Compatible, "compatible", "", "the hardware that it is for")
	flags.StringVar(&bundle.Manifest, "manifest", "", "more of the manifest")
	flags.BoolVar(&bundle.InstallCheck, "install-check", false, "RAUC calls that hook too")
	plan := flags.String("plan", "", "a file that Pawl runs as the bundle's effects.toml")
	rootfs := flags.String("rootfs", "", "the content of the rootfs image; none leaves it out")
	appfs := flags.String("appfs", "", "the content of the appfs image")
	noHooks := flags.Bool("no-hooks", false, "enable no hook")
	handler := flags.String("handler", "", "a file that RAUC runs as the bundle's handler")
	artifact := flags.String("artifact", "", "the content of an artifact, files/app")
	ts.Check(flags.Parse(args[1:]))

	hooks := []string{"post-install"}
	if *noHooks {
		hooks = nil
	}
	bundle.Images = []rig.Image{{Class: "rootfs", Content: *rootfs, Hooks: hooks}, {Class: "appfs", Content: *appfs, Hooks: hooks}}
	if *rootfs == "none" {
		bundle.Images = bundle.Images[1:]
	}
	if *plan != "" {
		bundle.Hook, bundle.Gated = fmt.Appendf(nil, "#!/bin/sh\nexec %s hook \"$1\"\n", s.pawl), true
		bundle.Files = map[string]string{"effects.toml": ts.ReadFile(*plan)}
	}
	if *handler != "" {
		bundle.Files, bundle.Manifest = map[string]string{"handler": ts.ReadFile(*handler)}, "[handler]\nfilename=handler\n"
	}
	if *artifact != "" {
		bundle.Verity = true // RAUC allows no artifact in a plain bundle.
		bundle.Files, bundle.Manifest = map[string]string{"app.img": *artifact}, "[image.files/app]\nfilename=app.img\n"
	}
	return bundle
}

func (s *bundleShelf) take(ts *testscript.TestScript, negated bool, args []string) {
	script.Expect(ts, negated, args, 1)
	bundle := s.bundleFlags(ts, args)
	path := filepath.Join(s.dir, string(digest.Of(fmt.Append(nil, bundle)))+".raucb")
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := os.Stat(path); err != nil {
		_, err = bundle.Write(path)
		ts.Check(err)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".raucb"), []byte(ts.ReadFile(path)), 0o644))
}
