package authority

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"io"
	"math/big"
	"strings"

	"pawl/internal/fleet/shell"
	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// maxSignatureOutput is far above any signature, so that a wrong encoding can be named.
const maxSignatureOutput = 4 << 10

// ReadPublicKey reads the public half of a key that is kept elsewhere. pkcs11-tool writes one kind as PEM, and the other as DER.
func ReadPublicKey(path string) (statement.Key, error) {
	content, err := smallfile.Read(path, smallfile.Document)
	if err != nil {
		return statement.Key{}, reason.BadTrust.Because("read the public key: %v", err)
	}
	if block, _ := pem.Decode(bytes.TrimPrefix(content, []byte("\uFEFF"))); block != nil {
		if content = block.Bytes; strings.Contains(block.Type, "PRIVATE") {
			return statement.Key{}, reason.BadTrust.Because("%s is a private key", path).Then("give its public half: openssl pkey -pubout -in KEY.pem")
		}
	}
	public, _ := x509.ParsePKIXPublicKey(content) // What is no key cannot be written as one either.
	key := statement.Key{Key: public}
	if _, err := key.MarshalJSON(); err != nil {
		return key, reason.BadTrust.Because("%s is neither an Ed25519 nor a P-256 public key", path).Then("export the key as a PUBLIC KEY in PEM or DER")
	}
	return key, nil
}

// CommandSigner returns a key whose private half only a shell command can use. The command reads the bytes to
// sign, and writes the signature. It gets whole messages, so sign with crypto.SignMessage.
func CommandSigner(ctx context.Context, command string, public statement.Key, stderr io.Writer) crypto.MessageSigner {
	return commandSigner{public.Key, func(message []byte) ([]byte, error) {
		return shell.Output(ctx, command, message, stderr, maxSignatureOutput)
	}}
}

type commandSigner struct {
	public crypto.PublicKey
	run    func(message []byte) ([]byte, error)
}

func (c commandSigner) Public() crypto.PublicKey { return c.public }

func (commandSigner) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) {
	return nil, errors.New("a signing command takes no digest")
}

// SignMessage returns only a signature that holds.
func (c commandSigner) SignMessage(_ io.Reader, message []byte, _ crypto.SignerOpts) ([]byte, error) {
	output, err := c.run(message)
	if err != nil {
		return nil, reason.Failure.Because("the signing command %v", err).Then("nothing was written; correct the command, and sign again")
	}
	expected := "the 64 bytes of a plain Ed25519 signature"
	switch public := c.public.(type) {
	case ed25519.PublicKey:
		if ed25519.Verify(public, message, output) {
			return output, nil
		}
	case *ecdsa.PublicKey:
		sum := sha256.Sum256(message)
		for _, signature := range [][]byte{output, sideBySideAsDER(output)} {
			if ecdsa.VerifyASN1(public, sum[:], signature) {
				return signature, nil
			}
		}
		expected = "an ECDSA signature of its input's SHA-256, as 64 bytes or in DER"
	}
	return nil, reason.BadTrust.Because("the %d bytes that the signing command wrote are not the root key's signature of its input", len(output)).
		Then("check that it uses that key, and writes nothing but %s, not in base64 or hex", expected)
}

// sideBySideAsDER takes an ECDSA signature as PKCS #11 gives it.
func sideBySideAsDER(signature []byte) []byte {
	half := len(signature) / 2
	der, _ := asn1.Marshal([]*big.Int{new(big.Int).SetBytes(signature[:half]), new(big.Int).SetBytes(signature[half:])}) // Any two numbers encode.
	return der
}
