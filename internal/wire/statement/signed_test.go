package statement_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

func signBytes(header, payload string) string {
	encode := base64.RawURLEncoding.EncodeToString
	input := encode([]byte(header)) + "." + encode([]byte(payload))
	return input + "." + encode(ed25519.Sign(signingKey, []byte(input)))
}

const intentHeader = `{"alg":"EdDSA","typ":"pawl-intent"}`

func TestTheSizeLimitFromBothSides(t *testing.T) {
	vectors, device := readVectors(t)
	spare := statement.MaxBytes - len(signBytes(intentHeader, ""))
	padded := vectors[0].Payload + strings.Repeat(" ", spare*3/4-len(vectors[0].Payload))
	largest := signBytes(intentHeader, padded)
	if _, _, err := receive(largest+"\r\n", device); err != nil || len(largest) < statement.MaxBytes-1 {
		t.Errorf("%d bytes: %v", len(largest), err)
	}
	if _, _, err := receive(signBytes(intentHeader, padded+" "), device); !reason.Is(err, reason.Oversized) {
		t.Errorf("one more byte of payload: %v", err)
	}
}

func TestNoChangedCharacterChangesWhatIsSaid(t *testing.T) {
	vectors, device := readVectors(t)
	original := vectors[0]
	for i := range len(original.JWS) {
		changed := []byte(original.JWS)
		changed[i] ^= 1
		// The last character of a part has bits that carry nothing.
		if signed, _, err := receive(string(changed), device); err == nil && signed.Digest() != original.Digest {
			t.Errorf("a change at %d is believed: %s", i, signed.Payload)
		}
	}
}

func TestTrustFilesAsPeopleSaveThem(t *testing.T) {
	_, device := readVectors(t)
	clean, err := json.Marshal(device.Chain[0])
	rigtest.Must(t, err)
	saved := "\uFEFF" + strings.NewReplacer(",", ",\r\n\t", `"authority"`, `"Authority"`).Replace(string(clean)) + "\r\n"
	if trust, err := statement.ParseTrust("trust.json", []byte(saved)); err != nil || trust.Domain != device.Chain[0].Domain || len(trust.SigningKeys) != 2 {
		t.Errorf("got %+v, %v", trust, err)
	}
	leaked := strings.Replace(string(clean), `"crv":"Ed25519"`, `"crv":"Ed25519","d":"`+base64.RawURLEncoding.EncodeToString(rootKey.Seed())+`"`, 1)
	if _, err := statement.ParseTrust("trust.json", []byte(leaked)); err == nil || !strings.Contains(err.Error(), "no private part") {
		t.Errorf("a trust file with a private key: %v", err)
	}
}

// FuzzStatement signs what it is given, so that it gets past the signature. It reads the payload as a trust file too.
func FuzzStatement(f *testing.F) {
	vectors, device := readVectors(f)
	for _, v := range vectors {
		header, _ := base64.RawURLEncoding.DecodeString(v.JWS[:strings.IndexByte(v.JWS, '.')])
		f.Add(string(header), v.Payload)
	}
	trust, err := json.Marshal(device.Chain[0])
	rigtest.Must(f, err)
	f.Add(intentHeader, string(trust))
	f.Fuzz(func(t *testing.T, header, payload string) {
		checkTrustFile(t, payload)
		if _, _, err := receive(payload, device); err != nil && reason.Of(err).Code.Exit() != reason.ExitRejected {
			t.Fatalf("raw input fails with no reason: %v", err)
		}
		signed, said, err := receive("\uFEFF"+signBytes(header, payload)+"\r\n", device)
		if err != nil {
			if reason.Of(err).Code.Exit() != reason.ExitRejected {
				t.Fatalf("it fails with no reason: %v", err)
			}
			return
		}
		encoded, err := statement.Encode(said)
		if err != nil || string(signed.Payload) != payload {
			t.Fatalf("%q is believed as %+v, and cannot be said again: %v", signed.Payload, said, err)
		}
		_, heard, err := receive(signBytes(header, string(encoded)), device)
		if err != nil || !cmp.Equal(heard, said, cmpopts.EquateEmpty()) {
			t.Fatalf("%+v is said again as %s, and heard as %+v (%v)", said, encoded, heard, err)
		}
	})
}

func checkTrustFile(t *testing.T, content string) {
	trust, err := statement.ParseTrust("trust.json", []byte(content))
	if err != nil {
		if !reason.Is(err, reason.BadTrust) || !strings.Contains(err.Error(), "trust.json") {
			t.Fatalf("as a trust file, it fails with %v", err)
		}
		return
	}
	saved, err := json.Marshal(trust)
	rigtest.Must(t, err)
	again, err := statement.ParseTrust("trust.json", saved)
	if err != nil || again.Domain != trust.Domain || strings.Contains(string(saved), `"d":`) {
		t.Fatalf("the trust is saved as %s (%v)", saved, err)
	}
}
