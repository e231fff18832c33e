import type { IncomingMessage } from 'node:http';
import { PassThrough, type Transform } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import type { CudaError, Device } from 'cuda-memcpy3d';
import { BadInput } from './main';
import { layoutOf, type Query } from './requests';
import { byteLengthOf, type Scan, UNCALIBRATED } from './scan';

const MAX_UPLOAD_BYTES = 2 ** 31;

/** Streams a request's body into a new volume. Whatever can be refused unread, is. */
export async function receiveScan(
  device: Device,
  query: Query,
  request: IncomingMessage,
): Promise<Scan> {
  const { shape, dtype } = layoutOf(query);
  const byteLength = byteLengthOf(shape, dtype);
  const { 'content-encoding': encoding, 'content-length': length } = request.headers;
  if (byteLength > MAX_UPLOAD_BYTES)
    throw new BadInput(`the volume has ${byteLength} bytes; the limit is ${MAX_UPLOAD_BYTES}`, 413);
  if (encoding && encoding !== 'gzip') throw new BadInput('the only encoding is gzip', 415);
  if (!encoding && length && Number(length) !== byteLength)
    throw new BadInput(`the volume has ${byteLength} bytes, but the body has ${length}`);

  const volume = device.allocVolume({ shape, dtype });
  try {
    const body: Transform = encoding ? createGunzip() : new PassThrough();
    // Outside the pipeline, which would destroy it: some clients send everything before they listen.
    request.on('error', (error) => body.destroy(error)).pipe(body);
    await pipeline(body, volume.createWriteStream());
    return { volume, ...UNCALIBRATED };
  } catch (error) {
    volume.dispose();
    request.unpipe().resume();
    const { code, field, message } = error as CudaError;
    if (field === 'chunk') throw new BadInput(`the body must hold exactly ${byteLength} bytes`);
    throw code?.startsWith('Z_') ? new BadInput(`the body is not valid gzip: ${message}`) : error;
  }
}
