package statement_test

import (
	"bytes"
	"crypto/ed25519"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

const published = "../../../docs/statements/"

var (
	rootKey    = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	signingKey = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{2}, ed25519.SeedSize))
)

type vector struct {
	Name         string        `json:"name"`
	Payload      string        `json:"payload"`
	JWS          string        `json:"jws"`
	Digest       digest.SHA256 `json:"digest"`
	Rejected     reason.Code   `json:"rejected"`
	PassesSchema bool          `json:"passes_schema"`
}

func readVectors(t testing.TB) ([]vector, statement.Recipient) {
	var file struct {
		Device     statement.DeviceID `json:"device"`
		Compatible string             `json:"compatible"`
		Trust      jsontext.Value     `json:"trust"`
		Vectors    []vector           `json:"vectors"`
	}
	content, err := os.ReadFile(published + "vectors.json")
	rigtest.Must(t, err)
	rigtest.Must(t, json.Unmarshal(content, &file))
	trust, err := statement.ParseTrust("the vectors", file.Trust)
	rigtest.Must(t, err)
	return file.Vectors, statement.Recipient{Device: file.Device, Compatible: file.Compatible, Chain: []statement.Trust{trust}}
}

func receive(content string, to statement.Recipient) (*statement.Signed, statement.Statement, error) {
	signed, err := statement.Parse([]byte(content))
	if err != nil {
		return nil, nil, err
	}
	said, err := signed.Verify(to)
	return signed, said, err
}

func TestVectors(t *testing.T) {
	vectors, device := readVectors(t)
	for _, v := range vectors {
		signed, said, err := receive(v.JWS, device)
		if v.Rejected != "" {
			if !reason.Is(err, v.Rejected) {
				t.Errorf("%s: got %v, want %s", v.Name, err, v.Rejected)
			}
			continue
		}
		if err != nil || signed.Digest() != v.Digest {
			t.Errorf("%s: got %v, or another digest", v.Name, err)
			continue
		}
		// Pawl must write an intent as it always has, or a campaign would conflict with itself.
		key := signingKey
		if signed.Kind == statement.KindHandover {
			key = rootKey
		}
		again, err := statement.Sign(said, key)
		rigtest.Must(t, err)
		if signed.Kind != statement.KindHandover && string(again.Payload) != v.Payload || !again.SignedBy(device.Chain[0]) {
			t.Errorf("%s: Pawl writes %s", v.Name, again.Payload)
		}
	}
}

func TestTheSchemaAgreesWithTheDevice(t *testing.T) {
	vectors, _ := readVectors(t)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	for _, v := range vectors {
		if v.Rejected != "" && v.Rejected != reason.BadField {
			continue
		}
		signed, err := statement.Parse([]byte(v.JWS))
		rigtest.Must(t, err)
		schema, err := compiler.Compile(published + "schema.json#/$defs/" + string(signed.Kind))
		rigtest.Must(t, err)
		payload, err := jsonschema.UnmarshalJSON(strings.NewReader(v.Payload))
		rigtest.Must(t, err)
		if err := schema.Validate(payload); (err == nil) != (v.Rejected == "" || v.PassesSchema) {
			t.Errorf("%s: the schema says %v", v.Name, err)
		}
	}
}
