import { createReadStream } from 'node:fs';
import { text } from 'node:stream/consumers';
import { saveFile } from './backup-folder.ts';
import { download, upload, type StorageSettings } from './cloud-storage.ts';

export interface Backups {
  /** No other process can read them. */
  readonly isInMemory?: boolean;
  /**
   * Returns where the backup is, once it is stored and its checksum has been confirmed.
   * If `content` throws, so does this, and an earlier backup of that name stays as it was.
   */
  save(name: string, content: AsyncIterable<string>): Promise<string>;
}

/** A folder, or `gs://bucket/prefix`. */
export function backupsAt(place: string, settings: StorageSettings): Backups {
  return {
    async save(name, content) {
      if (!place.startsWith('gs://')) return saveFile(place, name, content);
      const url = `${place.replace(/\/+$/, '')}/${name}`;
      await upload(url, content, settings);
      return url;
    },
  };
}

/** The bytes of a file or of a `gs://` object. */
export async function* readBackup(place: string, settings: StorageSettings): AsyncGenerator<Uint8Array> {
  yield* place.startsWith('gs://') ? download(place, settings) : createReadStream(place);
}

/** For simulations. */
export class MemoryBackups implements Backups {
  readonly isInMemory = true;
  readonly files = new Map<string, string>();

  async save(name: string, content: AsyncIterable<string>): Promise<string> {
    this.files.set(name, await text(content));
    return name;
  }
}
