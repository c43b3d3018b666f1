package proxyconfig

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	udpa "github.com/cncf/xds/go/udpa/type/v1"
	xds "github.com/cncf/xds/go/xds/type/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/structpb"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

// typedStruct is a config as JSON beside the name of its type. Envoy reads two messages of this shape.
type typedStruct interface {
	proto.Message
	GetTypeUrl() string
	GetValue() *structpb.Struct
}

func asTypedStruct(config *anypb.Any) typedStruct {
	return lists.First([]typedStruct{&udpa.TypedStruct{}, &xds.TypedStruct{}}, func(wrapper typedStruct) bool {
		return config.MessageIs(wrapper) && config.UnmarshalTo(wrapper) == nil
	})
}

// TypeName returns the full name of the type that a typed config holds, directly or in a TypedStruct.
func TypeName(config *anypb.Any) string {
	url := config.GetTypeUrl()
	if wrapper := asTypedStruct(config); wrapper != nil {
		url = wrapper.GetTypeUrl()
	}
	return url[strings.LastIndex(url, "/")+1:]
}

// Holds reports whether a typed config has the type of the example.
func Holds(config *anypb.Any, example proto.Message) bool {
	return TypeName(config) == string(proto.MessageName(example))
}

// Unpack returns what a typed config holds. Like Envoy, it ignores unknown fields.
// The error is protoregistry.NotFound if this program does not link the type.
func Unpack(config *anypb.Any) (proto.Message, error) {
	wrapper := asTypedStruct(config)
	if wrapper == nil {
		return anypb.UnmarshalNew(config, proto.UnmarshalOptions{DiscardUnknown: true})
	}
	messageType, err := protoregistry.GlobalTypes.FindMessageByURL(wrapper.GetTypeUrl())
	if err != nil {
		return nil, err
	}
	message := messageType.New().Interface()
	if wrapper.GetValue() == nil {
		return message, nil
	}
	unquoteBools(wrapper.GetValue(), messageType.Descriptor())
	text, err := protojson.Marshal(wrapper.GetValue())
	if err != nil {
		return nil, err
	}
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(text, message); err != nil {
		return nil, err
	}
	return message, nil
}

var quotedBools = map[string]bool{
	"true": true, "t": true, "yes": true, "y": true, "1": true, "false": false, "f": false, "no": false, "n": false, "0": false,
}

// unquoteBools is for a "true" in quotes, which Envoy's parser takes and Go's does not.
func unquoteBools(object *structpb.Struct, of protoreflect.MessageDescriptor) {
	if packed, err := protoregistry.GlobalTypes.FindMessageByURL(object.GetFields()["@type"].GetStringValue()); err == nil {
		of = packed.Descriptor()
	}
	for name, value := range object.GetFields() {
		field := cmp.Or(of.Fields().ByJSONName(name), of.Fields().ByTextName(name))
		if field == nil {
			continue
		}
		items := append([]*structpb.Value{value}, value.GetListValue().GetValues()...)
		if field.IsMap() {
			field, items = field.MapValue(), slices.Collect(maps.Values(value.GetStructValue().GetFields()))
		}
		inner := field.Message()
		isBool := field.Kind() == protoreflect.BoolKind || inner != nil && inner.FullName() == "google.protobuf.BoolValue"
		for _, item := range items {
			if quoted, ok := quotedBools[strings.ToLower(item.GetStringValue())]; ok && isBool {
				item.Kind = &structpb.Value_BoolValue{BoolValue: quoted}
			} else if inner != nil {
				unquoteBools(item.GetStructValue(), inner)
			}
		}
	}
}

// Pack is for messages that the lab builds itself, which always marshal.
func Pack(m proto.Message) *anypb.Any {
	config, err := anypb.New(m)
	if err != nil {
		panic(err)
	}
	return config
}
