package console

import (
	"crypto/hmac"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"pawl/internal/platform/tomlfile"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// The limits of a form, apart from its file.
const (
	maxFormBytes = protocol.MaxBodyBytes
	maxFields    = 32
)

// upload is a form's file.
type upload struct {
	name string
	io.Reader
}

// readForm reads a form that this session's own page must have made.
func (v *visit) readForm() error {
	if err := v.readFields(); err != nil {
		return err
	}
	if !hmac.Equal([]byte(v.form.Get("csrf")), []byte(v.formToken())) {
		return reason.Forbidden.Because("this form belongs to another session, so nothing was done").Then("load the page again")
	}
	return nil
}

func (v *visit) readFields() error {
	var err error
	if parts, notMultipart := v.r.MultipartReader(); notMultipart == nil {
		err = v.readParts(parts)
	} else {
		v.r.Body = http.MaxBytesReader(v.w, v.r.Body, int64(v.formLimit))
		err = v.r.ParseForm()
		v.form = v.r.PostForm
	}
	if over, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return reason.TooLarge.Because("the form is larger than %s", humanize.IBytes(uint64(over.Limit)))
	} else if err != nil {
		return reason.BadRequest.Because("the form did not arrive whole, so nothing was done").Then("send it again")
	}
	return nil
}

// readParts stops at the file, which is a form's last field, so that a bundle
// streams to the fleet's store and never to a temporary file.
func (v *visit) readParts(parts *multipart.Reader) error {
	v.form = url.Values{}
	for range maxFields {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if part.FileName() != "" {
			v.upload = upload{part.FileName(), part}
			return nil
		}
		value, err := io.ReadAll(part)
		if err != nil {
			return err
		}
		v.form.Add(part.FormName(), string(value))
	}
	return errors.New("it has too many fields")
}

func (v *visit) field(name string) string { return strings.TrimSpace(v.form.Get(name)) }

func (v *visit) file() (upload, error) {
	if v.upload.Reader == nil {
		return upload{}, reason.BadRequest.Because("no file was chosen")
	}
	return v.upload, nil
}

// smallFile reads the form's file whole. It is empty if none was chosen.
func (v *visit) smallFile() (string, error) {
	if v.upload.Reader == nil {
		return "", nil
	}
	content, err := io.ReadAll(io.LimitReader(v.upload, maxFormBytes+1))
	if len(content) > maxFormBytes {
		return "", reason.TooLarge.Because("%s is larger than %s", v.upload.name, humanize.IBytes(maxFormBytes))
	}
	return string(content), err
}

// fields converts what people typed, and keeps the first mistake. An empty
// field gives the zero value, which the fleet takes for its default.
type fields struct {
	url.Values
	err error
}

func (f *fields) text(name string) string { return strings.TrimSpace(f.Get(name)) }

func (f *fields) check(err error, name, wanted string) {
	if err != nil && f.err == nil && f.text(name) != "" {
		f.err = reason.BadRequest.Because("%s is %q: write %s", strings.ReplaceAll(name, "_", " "), f.text(name), wanted)
	}
}

func (f *fields) number(name string) int {
	number, err := strconv.Atoi(f.text(name))
	f.check(err, name, "a whole number")
	return number
}

// optional is a number that is nil if it was left out.
func (f *fields) optional(name string) *int {
	if f.text(name) == "" {
		return nil
	}
	return new(f.number(name))
}

func (f *fields) size(name string) int64 {
	size, err := strconv.ParseInt(f.text(name), 10, 64)
	f.check(err, name, "a number of bytes")
	return size
}

func (f *fields) percentages(name string) (numbers []int) {
	for _, word := range strings.FieldsFunc(f.text(name), func(r rune) bool { return strings.ContainsRune(",;% ", r) }) {
		number, err := strconv.Atoi(word)
		f.check(err, name, "percentages such as 5, 25, 100")
		numbers = append(numbers, number)
	}
	return numbers
}

func (f *fields) seconds(name string) int {
	duration, err := tomlfile.ParseDuration(strings.ReplaceAll(f.text(name), " ", ""))
	f.check(err, name, "a duration such as 30m, 12h or 2d")
	return int(duration.Seconds())
}

const instantLayout = "2006-01-02T15:04"

// instant reads a datetime-local field, which the console labels as UTC.
func (f *fields) instant(name string) time.Time {
	instant, err := time.Parse(instantLayout, f.text(name))
	f.check(err, name, "a time such as 2027-01-31T22:00")
	return instant
}

// labels reads one key=value from each line.
func (f *fields) labels() map[string]string {
	labels := map[string]string{}
	for _, line := range split(f.Get("labels"), "\n") {
		key, value, found := strings.Cut(line, "=")
		if !found {
			f.check(errors.ErrUnsupported, "labels", "one key=value on each line")
		}
		labels[strings.ToLower(strings.TrimSpace(key))] = strings.TrimSpace(value)
	}
	return labels
}

// keys reads the keys of labels. With a value, one would seem to go only where it has that value.
func (f *fields) keys(name string) []string {
	if strings.Contains(f.Get(name), "=") {
		f.check(errors.ErrUnsupported, name, "keys without values, such as ring, rack")
	}
	return split(strings.ToLower(f.Get(name)), ",")
}

// split cuts a list, and drops spaces and empty entries.
func split(list, separator string) (entries []string) {
	for entry := range strings.SplitSeq(list, separator) {
		if entry = strings.TrimSpace(entry); entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}
