package rollout_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func TestABundlesLabelsComeFromItsManifestAndStayWhileItIsUsed(t *testing.T) {
	type offer = rollout.BundleOffer
	read := func(format string) rollout.Manifest {
		return rollout.Manifest{Format: format, Version: "2.0", Compatible: "gateway", Hash: "hash"}
	}
	verity, plain, casync, encrypted := read("verity"), read("plain"), read("verity"), rollout.Manifest{Format: "crypt", Encrypted: true}
	casync.Casync = true
	hashed := func(hash digest.SHA256) statement.Artifact { return statement.Artifact{ManifestHash: hash} }
	const cdn = "https://cdn.example/2.0"
	var (
		// The first release stored these two.
		unlabelled, mislabelled = &rollout.Bundle{}, &rollout.Bundle{Version: "two", Compatible: "board"}
		uploaded                = &rollout.Bundle{Format: "plain", Version: "2.0", Compatible: "gateway"}
		registered              = &rollout.Bundle{Version: "two", URL: cdn}
	)
	for name, c := range map[string]struct {
		stored *rollout.Bundle
		used   bool
		offer  offer
		// want is the version, compatible and manifest hash, or a part of the refusal.
		want string
	}{
		"verity streams":             {offer: offer{Manifest: verity}, want: "[2.0 gateway hash]"},
		"plain does not":             {offer: offer{Manifest: plain}, want: "[2.0 gateway ]"},
		"nor with its true hash":     {offer: offer{Manifest: plain, Artifact: hashed("hash")}, want: "[2.0 gateway ]"},
		"casync does not":            {offer: offer{Manifest: casync}, want: "[2.0 gateway ]"},
		"unless it is told to":       {offer: offer{Manifest: casync, Artifact: hashed("hash")}, want: "[2.0 gateway hash]"},
		"nor does a signed URL":      {offer: offer{Manifest: verity, URL: cdn + "?signature=s"}, want: "[2.0 gateway ]"},
		"though another URL does":    {offer: offer{Manifest: verity, URL: cdn}, want: "[2.0 gateway hash]"},
		"flags that agree":           {offer: offer{Manifest: verity, Version: "2.0", Compatible: "gateway"}, want: "[2.0 gateway hash]"},
		"another version":            {offer: offer{Manifest: verity, Version: "3.0"}, want: `has the version "2.0", not "3.0"`},
		"another compatible":         {offer: offer{Manifest: plain, Compatible: "sensor"}, want: `has the compatible "gateway"`},
		"another hash":               {offer: offer{Manifest: plain, Artifact: hashed("other")}, want: `has the manifest hash "hash"`},
		"encrypted, with one flag":   {offer: offer{Manifest: encrypted, Version: "2.0"}, want: "is encrypted"},
		"encrypted, with all":        {offer: offer{Manifest: encrypted, Version: "2.0", Compatible: "gateway", Artifact: hashed("h")}, want: "[2.0 gateway h]"},
		"encrypted, and known":       {stored: unlabelled, used: true, offer: offer{Manifest: encrypted}, want: "[  ]"},
		"encrypted, and relabelled":  {stored: mislabelled, used: true, offer: offer{Manifest: encrypted, Version: "2.0"}, want: "campaign spring uses"},
		"unused, it is corrected":    {stored: mislabelled, offer: offer{Manifest: verity}, want: "[2.0 gateway hash]"},
		"used, it is not":            {stored: mislabelled, used: true, offer: offer{Manifest: verity}, want: "[two board ]"},
		"nor filled in":              {stored: unlabelled, used: true, offer: offer{Manifest: verity}, want: "[  ]"},
		"nor by a true flag":         {stored: unlabelled, used: true, offer: offer{Manifest: verity, Artifact: hashed("hash")}, want: "campaign spring uses"},
		"the same flags again":       {stored: mislabelled, used: true, offer: offer{Manifest: plain, Version: "two", Compatible: "board"}, want: "[two board ]"},
		"the same flags, unused":     {stored: mislabelled, offer: offer{Manifest: plain, Version: "two", Compatible: "board"}, want: "[two board ]"},
		"a registration's mistake":   {stored: registered, offer: offer{Manifest: plain, Version: "two"}, want: `has the version "2.0"`},
		"a typed label is corrected": {stored: registered, offer: offer{URL: cdn, Version: "2.0"}, want: "[2.0  ]"},
		"but not while it is used":   {stored: registered, used: true, offer: offer{URL: cdn, Version: "2.0"}, want: "campaign spring uses"},
		"nor its size":               {stored: registered, used: true, offer: offer{URL: cdn, Artifact: statement.Artifact{Size: 5}}, want: "cannot change to 5"},
		"it moves":                   {stored: registered, used: true, offer: offer{URL: cdn + "b", Version: "two"}, want: "[two  ]"},
		"what was read stays":        {stored: uploaded, offer: offer{URL: cdn, Version: "3.0"}, want: "was read"},
	} {
		state := rollout.FleetState{Bundles: map[digest.SHA256]rollout.Bundle{}}
		if c.offer.SHA256 = digest.Of(nil); c.stored != nil {
			c.stored.SHA256 = c.offer.SHA256
			state.Bundles[c.offer.SHA256] = *c.stored
		}
		var user *rollout.Campaign
		if c.used {
			user = &rollout.Campaign{Kind: rollout.KindInstall, Spec: rollout.Spec{Name: "spring"}}
		}
		next, err := state.TakeBundle(c.offer, user, "admin", time.Time{})
		got := fmt.Sprint([]string{next.Version, next.Compatible, string(next.ManifestHash)})
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestNotesArePlainTextUpToALimit(t *testing.T) {
	full := strings.Repeat("é", rollout.MaxNotesBytes/2)
	for text, want := range map[string]string{"\ufeffFixes:\r\n\t<b>one</b>\r\n": "Fixes:\n\t<b>one</b>", full + "\r\n": full} {
		if got, err := rollout.CleanNotes(text); got != want || err != nil {
			t.Errorf("%.40q: got %.40q, %v", text, got, err)
		}
	}
	for text, want := range map[string]reason.Code{full + ".": reason.TooLarge, "caf\xe9": reason.BadRequest, "a\x00b": reason.BadRequest, "\x1b[2J": reason.BadRequest} {
		if _, err := rollout.CleanNotes(text); !reason.Is(err, want) {
			t.Errorf("%.40q: got %v", text, err)
		}
	}
}

func TestASingleAttemptIsStreamedOnlyOnRequest(t *testing.T) {
	for _, c := range []struct {
		typed, want digest.SHA256
		attempts    int
	}{{"", "", 1}, {"", "hash", 2}, {"hash", "hash", 1}} {
		state := rollout.FleetState{Bundles: map[digest.SHA256]rollout.Bundle{}}
		offer := rollout.BundleOffer{Artifact: statement.Artifact{SHA256: digest.Of(nil), ManifestHash: c.typed}, Manifest: rollout.Manifest{Format: "verity", Hash: "hash"}}
		bundle, err := state.TakeBundle(offer, nil, "admin", time.Time{})
		state.Bundles[bundle.SHA256] = bundle
		if got := state.ForAttempts(rollout.Release{bundle.Artifact}, c.attempts)[0].ManifestHash; got != c.want || err != nil {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
