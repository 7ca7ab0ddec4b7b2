package effect_test

import (
	"flag"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"pawl/internal/device/effect"
	"pawl/internal/wire/digest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line can name another.
	m.Run()
}

// Devices in the field hold these keys and fingerprints, so no vector may ever
// change. Each sum is that of its preimage, as sha256sum gives it.
func TestFrozenKeys(t *testing.T) {
	image := digest.SHA256("6105d6cc76af400325e94d588ce511be5bfdbb73b437dc51eca43917d7a43e3d")
	for _, vector := range []struct {
		identity      effect.Identity
		preimage, sum string
	}{
		{
			effect.Identity{Name: "calibrate-valve", Version: 1, Device: "gw-1", Scope: effect.Scope{Per: effect.PerDevice}},
			`17:pawl effect key 1,15:calibrate-valve,1:1,4:gw-1,6:device,0:,0:,`,
			"d55c3cad58629cad08dde9e9187d71acc607a617606bb1e559c2e0e1ee6f97b0",
		},
		{
			effect.Identity{Name: "seal", Version: 12, Device: "gw-1", Scope: effect.SlotScope("rootfs.1", image)},
			`17:pawl effect key 1,4:seal,2:12,4:gw-1,4:slot,8:rootfs.1,64:6105d6cc76af400325e94d588ce511be5bfdbb73b437dc51eca43917d7a43e3d,`,
			"37d0b2c901b1d3bfbfaef5270ca446e667c2654e83c9fd88b41518828bfe0e2e",
		},
		{
			effect.Identity{Name: "event", Version: 1, Device: "gw-1", Scope: effect.Scope{Per: effect.PerRelease, Name: "2027.1"}},
			`17:pawl effect key 1,5:event,1:1,4:gw-1,7:release,6:2027.1,0:,`,
			"fb0affe7e7e027c5f05901671e2792310656c5605670805f3acad3483f383101",
		},
		{
			effect.Identity{Name: "event", Version: 1, Device: "gw-1", Scope: effect.Scope{Per: effect.PerTransition, Name: "frühling"}},
			`17:pawl effect key 1,5:event,1:1,4:gw-1,10:transition,9:frühling,0:,`,
			"29ca22f9adeaa1bdee745f2189c013e1a0cfd7af3ffa0cb95c27deb1e99c9809",
		},
	} {
		if got := vector.identity.Key(); string(got) != vector.sum || string(digest.Of([]byte(vector.preimage))) != vector.sum {
			t.Errorf("the key of %+v is %s, want %s", vector.identity, got, vector.sum)
		}
	}
}

func TestFrozenFingerprints(t *testing.T) {
	file := digest.SHA256("6105d6cc76af400325e94d588ce511be5bfdbb73b437dc51eca43917d7a43e3d")
	for _, vector := range []struct {
		content       effect.Content
		preimage, sum string
	}{
		{
			effect.Content{},
			`25:pawl effect fingerprint 1,`,
			"fd82808d8e51a9f1591ef4da1fd8121b1a8eaf455a7bd99f379110962e45930f",
		},
		{
			effect.Content{Inputs: map[string]string{"PAWL_INPUT_B": "2", "PAWL_INPUT_A": ""}, Arguments: []string{"set", "${RAUC_SLOT_NAME}"}, Files: []digest.SHA256{file}},
			`25:pawl effect fingerprint 1,5:input,12:PAWL_INPUT_A,0:,5:input,12:PAWL_INPUT_B,1:2,8:argument,3:set,8:argument,17:${RAUC_SLOT_NAME},4:file,64:6105d6cc76af400325e94d588ce511be5bfdbb73b437dc51eca43917d7a43e3d,`,
			"4af5049ba4a58277a73cc7f8e76b1946da210422a8ceffe4e5c46704a3da8d12",
		},
		{
			effect.Content{Body: []byte(`{"kind":"update"}`)},
			`25:pawl effect fingerprint 1,4:body,17:{"kind":"update"},`,
			"2926c815af6664710c598ebd6ed2f352ee173d5c53105a4920872091290b569a",
		},
	} {
		if got := vector.content.Fingerprint(); string(got) != vector.sum || string(digest.Of([]byte(vector.preimage))) != vector.sum {
			t.Errorf("the fingerprint of %+v is %s, want %s", vector.content, got, vector.sum)
		}
	}
}

// tricky are pieces of the encoding itself, which a careless one would confuse.
var tricky = rapid.SampledFrom([]string{"", "1", "a", ",", ":", "1:a,", "0:,", "argument", "input"})

func TestOnlyEqualIdentitiesShareAKey(t *testing.T) {
	seen := map[effect.Key]effect.Identity{}
	identities := rapid.Custom(func(t *rapid.T) effect.Identity {
		return effect.Identity{
			Name: tricky.Draw(t, "name"), Version: rapid.SampledFrom([]int{1, 11}).Draw(t, "version"), Device: tricky.Draw(t, "device"),
			Scope: effect.Scope{Per: rapid.SampledFrom([]effect.Per{effect.PerRelease, effect.PerTransition}).Draw(t, "per"), Name: tricky.Draw(t, "scope")},
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		for _, identity := range rapid.SliceOfN(identities, 20, 20).Draw(t, "identities") {
			if other, taken := seen[identity.Key()]; taken && !reflect.DeepEqual(other, identity) {
				t.Fatalf("%+v and %+v share a key", identity, other)
			}
			seen[identity.Key()] = identity
		}
	})
}

func TestOnlyEqualContentsShareAFingerprint(t *testing.T) {
	seen := map[digest.SHA256]effect.Content{}
	contents := rapid.Custom(func(t *rapid.T) effect.Content {
		return effect.Content{
			Inputs: rapid.MapOfN(tricky, tricky, 0, 1).Draw(t, "inputs"), Arguments: rapid.SliceOfN(tricky, 0, 3).Draw(t, "arguments"),
			Body: []byte(tricky.Draw(t, "body")),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		for _, content := range rapid.SliceOfN(contents, 20, 20).Draw(t, "contents") {
			if other, taken := seen[content.Fingerprint()]; taken && !cmp.Equal(other, content, cmpopts.EquateEmpty()) {
				t.Fatalf("%+v and %+v share a fingerprint", content, other)
			}
			seen[content.Fingerprint()] = content
		}
	})
}
