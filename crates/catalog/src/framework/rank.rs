//! The order of the kinds of object, which holds wherever no dependency says otherwise.

use toc::Section;

/// A kind's place in a dump. The variants are in `pg_dump`'s order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// Session settings. Having no names, they stay in the order of adding.
    Preamble,
    Database,
    Schema,
    Language,
    Collation,
    Transform,
    Extension,
    Type,
    ShellType,
    Cast,
    Function,
    Aggregate,
    AccessMethod,
    Operator,
    OperatorClass,
    OperatorFamily,
    Conversion,
    TextSearchParser,
    TextSearchTemplate,
    TextSearchDictionary,
    TextSearchConfiguration,
    ForeignDataWrapper,
    ForeignServer,
    /// Tables, views and sequences.
    Relation,
    TableAttach,
    /// Row, array and multirange types, which come into being with another object.
    ImplicitType,
    ColumnDefault,
    /// Before 17, large objects are created ahead of all data, though they count as data.
    EmptyLargeObject,
    PreDataBoundary,
    TableData,
    SequenceValue,
    LargeObject,
    LargeObjectData,
    PlannerStatistics,
    PostDataBoundary,
    Constraint,
    Index,
    IndexAttach,
    ExtendedStatistics,
    Rule,
    Trigger,
    ForeignKey,
    Policy,
    Publication,
    PublicationTable,
    PublicationSchema,
    Subscription,
    SubscriptionTable,
    DefaultPrivileges,
    EventTrigger,
    Refresh,
}

impl Rank {
    /// The rank among whose objects this one's are sorted by name.
    pub(crate) fn group(self) -> Rank {
        match self {
            Rank::ShellType => Rank::Type,
            Rank::OperatorFamily => Rank::OperatorClass,
            other => other,
        }
    }

    /// The section that objects of this rank start out in.
    pub(super) fn section(self) -> Section {
        match self {
            Rank::PreDataBoundary | Rank::PostDataBoundary => Section::None,
            _ if self < Rank::PreDataBoundary => Section::PreData,
            _ if self < Rank::PostDataBoundary => Section::Data,
            _ => Section::PostData,
        }
    }
}
