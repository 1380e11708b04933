//! What the agent does when its reader, its file or its disk misbehaves, and what it keeps to do so.

mod files;
mod filters;
mod pipes;
mod privileges;
