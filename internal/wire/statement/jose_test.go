package statement_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

// These tests hold keys and signatures to go-jose, with which older devices read them.

var encode = base64.RawURLEncoding.EncodeToString

func signers(t testing.TB) []crypto.Signer {
	p256, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), signingKey.Seed())
	rigtest.Must(t, err)
	return []crypto.Signer{signingKey, p256}
}

// smallOrder are the values of y, in hex, of the points of Ed25519 that have a small order. The last two are 0 and 1 again.
var smallOrder = []string{
	strings.Repeat("00", 32), "01" + strings.Repeat("00", 31), "ec" + strings.Repeat("ff", 30) + "7f",
	"26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05", "c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
	"ed" + strings.Repeat("ff", 30) + "7f", "ee" + strings.Repeat("ff", 30) + "7f",
}

func FuzzKey(f *testing.F) {
	for _, y := range smallOrder {
		for _, sign := range []byte{0, 0x80} {
			point, _ := hex.DecodeString(y)
			point[31] |= sign
			f.Add(`{"kty":"OKP","crv":"Ed25519","x":"` + encode(point) + `"}`)
		}
	}
	members := []string{
		`"kid":"<a>","use":"sig","alg":"RS256","key_ops":["verify"]`, `"kid":1`, `"kid":null`, `"KTY":"RSA"`, `"kty":"RSA"`, `"d":""`, `"d":null`, `"d":"AA"`,
		`"n":"AQAB"`, `"n":"!"`, `"e":3`, `"y":"AA"`, `"big":1e999`, `"x5u":"HTTPS://example.org/a b"`, `"x5u":":"`, `"x5c":[]`, `"x5c":["AA=="]`, `"x5t":"AA"`,
	}
	for _, signer := range signers(f) {
		der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{SerialNumber: big.NewInt(1)}, &x509.Certificate{}, signer.Public(), signer)
		rigtest.Must(f, err)
		chain, short, long := fmt.Sprintf(`"x5c":[%q]`, base64.StdEncoding.EncodeToString(der)), sha1.Sum(der), sha256.Sum256(der)
		members = append(members, chain, fmt.Sprintf(`%s,"x5t":%q,"x5t#S256":%q`, chain, encode(short[:]), encode(fmt.Appendf(nil, "%x", long))),
			fmt.Sprintf(`%s,"x5t":%q`, chain, encode(long[:20])), fmt.Sprintf(`"x5t":%q`, encode(short[:])))
	}
	for _, signer := range signers(f) {
		plain, err := json.Marshal(jose.JSONWebKey{Key: signer.Public()})
		rigtest.Must(f, err)
		f.Add(string(plain))
		f.Add(strings.Replace(string(plain), `"x":"`, `"x":"AAAA`, 1))
		f.Add(strings.Replace(string(plain), `-256"`, `-384"`, 1))
		for _, member := range members {
			f.Add("{" + member + "," + string(plain[1:]))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		var (
			ours   statement.Key
			theirs jose.JSONWebKey
		)
		ourError, theirError := json.Unmarshal([]byte(text), &ours), json.Unmarshal([]byte(text), &theirs)
		_, usable := theirs.Key.(ed25519.PublicKey)
		if key, ok := theirs.Key.(*ecdsa.PublicKey); ok {
			usable = key.Curve == elliptic.P256()
		}
		usable = usable && theirError == nil
		if accepted := ourError == nil && ours.Key != nil; accepted != usable {
			t.Fatalf("%s is accepted: %t (%v), and by go-jose: %t (%v)", text, accepted, ourError, usable, theirError)
		} else if !accepted {
			return
		}
		got, err := json.Marshal(ours)
		if want, _ := json.Marshal(theirs); err != nil || string(got) != string(want) {
			t.Fatalf("%s is written as %s (%v), and by go-jose as %s", text, got, err, want)
		}
	})
}

func TestSignaturesAreJudgedAsGoJOSEDoes(t *testing.T) {
	for _, signer := range signers(t) {
		ours, err := statement.SignPayload(statement.KindIntent, []byte(`{"a":1}`), signer)
		rigtest.Must(t, err)
		algorithm := jose.ES256
		if _, isEd25519 := signer.(ed25519.PrivateKey); isEd25519 {
			algorithm = jose.EdDSA
		}
		theirSigner, err := jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: signer}, new(jose.SignerOptions).WithType("pawl-intent").WithHeader("kid", "k"))
		rigtest.Must(t, err)
		signed, err := theirSigner.Sign([]byte(`{"a":1}`))
		rigtest.Must(t, err)
		theirs, err := signed.CompactSerialize()
		rigtest.Must(t, err)

		for _, compact := range []string{ours, theirs} {
			if !believed(t, compact, signer) {
				t.Errorf("%s is not believed", compact)
			}
			for _, changed := range changesOf(compact) {
				believed(t, changed, signer)
			}
		}
	}
	// A header that names the other algorithm, under a signature that is right for the key.
	for _, signer := range signers(t) {
		if believed(t, signBytes(`{"alg":"ES256","typ":"pawl-intent"}`, "{}"), signer) {
			t.Error("an Ed25519 signature passes for ES256")
		}
	}
}

func changesOf(compact string) []string {
	changes := []string{compact + "=", compact + "==", compact + "AA", compact + "AAAA", compact[:strings.LastIndexByte(compact, '.')+1]}
	for i := range compact {
		flipped := []byte(compact)
		flipped[i] ^= 1
		changes = append(changes, string(flipped), string(slices.Delete([]byte(compact), i, i+1)))
	}
	return changes
}

// believed fails the test if go-jose thinks otherwise.
func believed(t *testing.T, compact string, signer crypto.Signer) bool {
	signed, err := statement.Parse([]byte(compact))
	ours := err == nil && signed.SignedBy(statement.Trust{SigningKeys: []statement.Key{{Key: signer.Public()}}})
	jws, err := jose.ParseSignedCompact(compact, []jose.SignatureAlgorithm{jose.EdDSA, jose.ES256})
	if err == nil {
		_, err = jws.Verify(signer.Public())
	}
	if ours != (err == nil) {
		t.Errorf("%s is believed: %t; go-jose says: %v", compact, ours, err)
	}
	return ours
}
