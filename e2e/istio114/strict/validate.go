package strict

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/structpb"
)

// Validate applies Envoy's validation rules to a message, and to all that is packed inside it.
func Validate(message proto.Message) error { return validate(message.ProtoReflect(), false) }

// typedStruct is both udpa's and xds's message of that name.
type typedStruct interface {
	GetTypeUrl() string
	GetValue() *structpb.Struct
}

// validate leaves out the rules of a partial message, which a MERGE completes. Its lists and maps hold whole ones.
func validate(message protoreflect.Message, partial bool) error {
	switch packed := message.Interface().(type) {
	case *anypb.Any:
		content, err := packed.UnmarshalNew()
		if err != nil {
			return fmt.Errorf("%s: %w", packed.GetTypeUrl(), err)
		}
		return validate(content.ProtoReflect(), partial)
	case typedStruct:
		return validateStruct(packed, partial)
	case interface{ Validate() error }:
		if err := packed.Validate(); err != nil && !partial {
			return err
		}
	}
	var faults []error
	for field, value := range message.Range {
		switch {
		case field.IsMap() && field.MapValue().Message() != nil:
			for _, item := range value.Map().Range {
				faults = append(faults, validate(item.Message(), false))
			}
		case field.IsMap() || field.Message() == nil:
		case field.IsList():
			for index := range value.List().Len() {
				faults = append(faults, validate(value.List().Get(index).Message(), false))
			}
		default:
			faults = append(faults, validate(value.Message(), partial))
		}
	}
	return errors.Join(faults...)
}

// validateStruct passes over the types of extensions that are not Envoy's, for which a TypedStruct exists.
func validateStruct(packed typedStruct, partial bool) error {
	url := packed.GetTypeUrl()
	messageType, err := protoregistry.GlobalTypes.FindMessageByURL(url)
	if err != nil {
		if strings.Contains(url, "/envoy.extensions.") || strings.Contains(url, "/envoy.config.") {
			return fmt.Errorf("%s: %w", url, err)
		}
		return nil
	}
	text, err := protojson.Marshal(packed.GetValue())
	if err != nil {
		return err
	}
	content := messageType.New()
	if err := protojson.Unmarshal(text, content.Interface()); err != nil {
		return fmt.Errorf("%s: %w", url, err)
	}
	return validate(content, partial)
}
