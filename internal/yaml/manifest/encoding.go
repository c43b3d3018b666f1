package manifest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"unicode/utf16"
)

const byteOrderMark = "\uFEFF"

// encoding is how a file's bytes differ from UTF-8 text.
type encoding struct {
	// utf16 is nil for UTF-8.
	utf16 binary.AppendByteOrder
	bom   bool
	// carriageReturns is for a file whose lines end in a bare CR.
	carriageReturns bool
}

func decode(data []byte) ([]byte, encoding, error) {
	var form encoding
	if order := utf16Order(data); order != nil {
		units := make([]uint16, len(data)/2)
		_, _ = binary.Decode(data, order, units) // the sizes match
		form.utf16 = order
		text := []byte(string(utf16.Decode(units)))
		if !bytes.Equal(form.encode(text), data) {
			return nil, form, errors.New("the file starts as UTF-16 but is cut short or damaged; save it again")
		}
		data = text
	}
	data, form.bom = bytes.CutPrefix(data, []byte(byteOrderMark))
	if bytes.IndexByte(data, '\n') < 0 && bytes.IndexByte(data, '\r') >= 0 {
		data, form.carriageReturns = bytes.ReplaceAll(data, []byte("\r"), []byte("\n")), true
	}
	return data, form, nil
}

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

// utf16Order knows UTF-16 by its byte order mark or, as YAML does, by the zero beside a first ASCII character.
func utf16Order(data []byte) byteOrder {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xFF && data[1] == 0xFE, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xFE && data[1] == 0xFF, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

func (e encoding) encode(text []byte) []byte {
	if e.carriageReturns {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r"))
	}
	if e.bom {
		text = append([]byte(byteOrderMark), text...)
	}
	if e.utf16 == nil {
		return text
	}
	data := make([]byte, 0, 2*len(text))
	for _, unit := range utf16.Encode([]rune(string(text))) {
		data = e.utf16.AppendUint16(data, unit)
	}
	return data
}

func newlineOf(text []byte) string {
	if end := bytes.IndexByte(text, '\n'); end > 0 && text[end-1] == '\r' {
		return "\r\n"
	}
	return "\n"
}
