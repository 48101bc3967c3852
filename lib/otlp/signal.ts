/** One kind of telemetry, such as spans or log records. */
export interface Signal<T> {
  /** A little more than the item takes in protobuf. */
  estimateBytes(item: T): number;
}
