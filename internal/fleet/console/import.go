package console

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"

	"pawl/internal/fleet"
	"pawl/internal/fleet/devicelist"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// No replica keeps a previewed file. The preview's form names its digest, and carries the file back, compressed.
// It is sealed with a key of the session, since a list may hold tokens.

const (
	importPath = "/devices/import"
	// maxImportFormBytes has room for the largest list in base64, even if it does not compress.
	maxImportFormBytes = devicelist.MaxBytes*4/3 + maxFormBytes
)

func importPage() page {
	return page{importPath, "import", "devices", operateInScope, loadImport, map[string]action{"preview": previewImport, "import": importDevices}}
}

type importView struct {
	// Adopts means that the list is of hawkBit's devices.
	Adopts  bool
	Preview *fleet.Imported
	// Name and SHA256 are the previewed file's, and Carried its content.
	Name    string
	SHA256  digest.SHA256
	Carried string
}

func (i importView) Title() string {
	if i.Adopts {
		return "Adopt from hawkBit"
	}
	return "Import devices"
}

// importSample is a table of devices that a list adds or updates.
type importSample struct {
	ID, Heading string
	Total       int
	Devices     []fleet.ListedDevice
}

// Samples puts first what changes devices that exist.
func (i importView) Samples() []importSample {
	return []importSample{{"updates", "To update", i.Preview.Updated, i.Preview.Updates}, {"additions", "To add", i.Preview.Added, i.Preview.Additions}}
}

func loadImport(*visit) (view, error) { return importView{}, nil }

func previewImport(v *visit) (outcome, error) {
	return v.previewList(importView{}, v.fleet.Devices.PreviewImport)
}

func (v *visit) previewList(shown importView, try func(context.Context, fleet.Operator, io.Reader) (fleet.Imported, error)) (outcome, error) {
	file, err := v.file()
	if err != nil {
		return outcome{}, err
	}
	content, err := readList(file)
	if err != nil {
		return outcome{}, err
	}
	preview, err := try(v.ctx, v.by, bytes.NewReader(content))
	if err != nil {
		return outcome{}, err
	}
	shown.Preview, shown.Name, shown.SHA256, shown.Carried = &preview, reason.Clip(file.name, 200), digest.Of(content), v.pack(content)
	return outcome{once: shown}, nil
}

func importDevices(v *visit) (outcome, error) {
	content, err := v.previewedList()
	if err != nil {
		return outcome{}, err
	}
	imported, err := v.fleet.Devices.Import(v.ctx, v.by, bytes.NewReader(content))
	return outcome{notice: fmt.Sprintf("Imported %s: %s", v.field("name"), spellImported(imported)), next: "/devices"}, err
}

func spellImported(imported fleet.Imported) string {
	notice := fmt.Sprintf("%s added, %d updated, %d unchanged.", count(imported.Added, "device"), imported.Updated, imported.Unchanged)
	if imported.Skipped.Count > 0 {
		notice += fmt.Sprintf(" Skipped %s.", count(imported.Skipped.Count, "row"))
	}
	if imported.Kept.Count > 0 {
		notice += fmt.Sprintf(" %s left a label as it was; to remove one, list its devices and choose “Label or retire”.", count(imported.Kept.Count, "empty cell"))
	}
	return notice
}

// previewedList returns the file that the form's preview was made of, and no other.
func (v *visit) previewedList() ([]byte, error) {
	file, err := v.unpack(v.field("carried"))
	if err != nil {
		return nil, reason.BadRequest.Because("the form brought no file, so nothing was imported").Then("preview the file again")
	}
	content, err := readList(file)
	if err == nil && digest.Of(content) != digest.SHA256(v.field("sha256")) {
		return nil, reason.BadRequest.Because("this is not the file that was previewed, so nothing was imported").Then("preview it first")
	}
	return content, err
}

func readList(file io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(file, devicelist.MaxBytes+1))
	if err != nil {
		err = reason.BadRequest.Because("the file broke off: %v", err).Then("preview it again")
	}
	return content, cmp.Or(err, devicelist.CheckSize(int64(len(content))))
}

// pack makes a file fit for a form's field.
func (v *visit) pack(content []byte) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(content) // A buffer takes anything.
	_ = writer.Close()
	return base64.RawURLEncoding.EncodeToString(v.listSeal().Seal(nil, nil, packed.Bytes(), nil))
}

func (v *visit) unpack(field string) (io.Reader, error) {
	sealed, err := base64.RawURLEncoding.DecodeString(field)
	if err != nil {
		return nil, err
	}
	packed, err := v.listSeal().Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, err
	}
	return gzip.NewReader(bytes.NewReader(packed))
}

func (v *visit) listSeal() cipher.AEAD {
	key := sha256.Sum256([]byte(v.vouch("list")))
	block, _ := aes.NewCipher(key[:])              // The key has a valid size.
	seal, _ := cipher.NewGCMWithRandomNonce(block) // The block is AES.
	return seal
}
